; Walks a table of launches, and shares large ones among threads. `table.py` describes the table.
;
; The pool is an array of i64. It serves one group at a time; a caller that finds it busy works alone.
;   0 busy    1 open    2 helpers at work    3 the group    4 its frame    5 threads
;   6 the function that releases a lock      7 the one that waits for a lock    8 a lock that is held
;   16 the number of groups so far, which idle helpers watch
; From word 32, each thread has 16 words, and so cache lines, of its own:
;   0 its next tile    1 the end of its tiles    2 whether it sleeps    3 the lock that it sleeps on

define internal i64 @word(ptr %array, i64 %n) alwaysinline {
  %place = getelementptr i64, ptr %array, i64 %n
  %value = load i64, ptr %place
  ret i64 %value
}

define internal ptr @pointer(ptr %array, i64 %n) alwaysinline {
  %place = getelementptr i64, ptr %array, i64 %n
  %value = load ptr, ptr %place
  ret ptr %value
}

define internal ptr @own(ptr %pool, i64 %thread, i64 %n) alwaysinline {
  %first = shl i64 %thread, 4
  %at = add i64 %first, %n
  %base = getelementptr i64, ptr %pool, i64 32
  %place = getelementptr i64, ptr %base, i64 %at
  ret ptr %place
}

define internal ptr @array(ptr %words, ptr %frame, i64 %first) alwaysinline {
entry:
  %own = getelementptr i64, ptr %words, i64 %first
  %slots = getelementptr i64, ptr %frame, i64 4
  %slot = call i64 @word(ptr %own, i64 0)
  %offset = call i64 @word(ptr %own, i64 1)
  %place = call i64 @word(ptr %own, i64 2)
  %base = call ptr @pointer(ptr %slots, i64 %slot)
  %start = getelementptr i8, ptr %base, i64 %offset
  %anchored = icmp sge i64 %place, 0
  br i1 %anchored, label %further, label %fixed
further:
  %arena = call ptr @pointer(ptr %slots, i64 0)
  %anchor = getelementptr i8, ptr %arena, i64 %place
  %more = load i64, ptr %anchor
  %moved = getelementptr i8, ptr %start, i64 %more
  ret ptr %moved
fixed:
  ret ptr %start
}

; A kernel that calls NumPy's loop for matmul. `products.py` describes its words.
define void @product(ptr %words, ptr %frame, i64 %begin, i64 %end, ptr %local) {
  %arrays = alloca [3 x ptr]
  %x1 = call ptr @array(ptr %words, ptr %frame, i64 3)
  %x2 = call ptr @array(ptr %words, ptr %frame, i64 6)
  %result = call ptr @array(ptr %words, ptr %frame, i64 9)
  %one = insertvalue [3 x ptr] poison, ptr %x1, 0
  %two = insertvalue [3 x ptr] %one, ptr %x2, 1
  %three = insertvalue [3 x ptr] %two, ptr %result, 2
  store [3 x ptr] %three, ptr %arrays
  %loop = call ptr @pointer(ptr %words, i64 0)
  %context = call ptr @pointer(ptr %words, i64 1)
  %data = call ptr @pointer(ptr %words, i64 2)
  %lengths = getelementptr i64, ptr %words, i64 12
  %strides = getelementptr i64, ptr %words, i64 16
  call i32 %loop(ptr %context, ptr %arrays, ptr %lengths, ptr %strides, ptr %data)
  ret void
}

; Runs each nest of a group on one tile.
define internal void @tile(ptr %group, ptr %frame, i64 %tile, i64 %thread) {
entry:
  %length = call i64 @word(ptr %group, i64 1)
  %rows = call i64 @word(ptr %group, i64 2)
  %height = call i64 @word(ptr %group, i64 3)
  %scratch = call i64 @word(ptr %group, i64 6)
  %part = call i64 @word(ptr %group, i64 7)
  %arena = call ptr @pointer(ptr %frame, i64 4)
  %before = mul i64 %part, %thread
  %offset = add i64 %scratch, %before
  %local = getelementptr i8, ptr %arena, i64 %offset
  %first = mul i64 %tile, %height
  %full = add i64 %first, %height
  %short = icmp slt i64 %rows, %full
  %stop = select i1 %short, i64 %rows, i64 %full
  br label %nest
nest:
  %at = phi i64 [9, %entry], [%next, %nest]
  %launch = getelementptr i64, ptr %group, i64 %at
  %kernel = call ptr @pointer(ptr %launch, i64 0)
  %size = call i64 @word(ptr %launch, i64 1)
  %unit = call i64 @word(ptr %launch, i64 2)
  %words = getelementptr i64, ptr %launch, i64 3
  %begin = mul i64 %first, %unit
  %end = mul i64 %stop, %unit
  call void %kernel(ptr %words, ptr %frame, i64 %begin, i64 %end, ptr %local)
  %next = add i64 %at, %size
  %more = icmp slt i64 %next, %length
  br i1 %more, label %nest, label %done
done:
  ret void
}

; Runs a thread's own tiles, and then any that the others have not reached.
define internal void @share(ptr %pool, i64 %thread) {
entry:
  %group = call ptr @pointer(ptr %pool, i64 3)
  %frame = call ptr @pointer(ptr %pool, i64 4)
  %threads = call i64 @word(ptr %pool, i64 5)
  br label %owner
owner:
  %turn = phi i64 [0, %entry], [%later, %emptied]
  %sum = add i64 %thread, %turn
  %whose = urem i64 %sum, %threads
  %counter = call ptr @own(ptr %pool, i64 %whose, i64 0)
  %end = call i64 @word(ptr %counter, i64 1)
  br label %take
take:
  %tile = atomicrmw add ptr %counter, i64 1 monotonic
  %left = icmp slt i64 %tile, %end
  br i1 %left, label %run, label %emptied
run:
  call void @tile(ptr %group, ptr %frame, i64 %tile, i64 %thread)
  br label %take
emptied:
  %later = add i64 %turn, 1
  %more = icmp slt i64 %later, %threads
  br i1 %more, label %owner, label %done
done:
  ret void
}

; Runs a group's tiles from `first` up to `last`.
define internal void @group(ptr %group, ptr %frame, ptr %pool, i64 %first, i64 %last) {
entry:
  %tiles = sub i64 %last, %first
  %threaded = call i64 @word(ptr %group, i64 5)
  %wanted = icmp ne i64 %threaded, 0
  br i1 %wanted, label %claim, label %alone
claim:
  %tried = cmpxchg ptr %pool, i64 0, i64 1 acquire monotonic
  %claimed = extractvalue {i64, i1} %tried, 1
  br i1 %claimed, label %prepare, label %alone
alone:
  %tile = phi i64 [%first, %entry], [%first, %claim], [%following, %alone]
  call void @tile(ptr %group, ptr %frame, i64 %tile, i64 0)
  %following = add i64 %tile, 1
  %unfinished = icmp slt i64 %following, %last
  br i1 %unfinished, label %alone, label %done
prepare:
  %open = getelementptr i64, ptr %pool, i64 1
  %working = getelementptr i64, ptr %pool, i64 2
  %job = getelementptr i64, ptr %pool, i64 3
  %memory = getelementptr i64, ptr %pool, i64 4
  %count = getelementptr i64, ptr %pool, i64 16
  %threads = call i64 @word(ptr %pool, i64 5)
  store ptr %group, ptr %job
  store ptr %frame, ptr %memory
  br label %deal
deal:
  %thread = phi i64 [0, %prepare], [%another, %deal]
  %start = phi i64 [%first, %prepare], [%stop, %deal]
  %another = add i64 %thread, 1
  %scaled = mul i64 %another, %tiles
  %dealt = udiv i64 %scaled, %threads
  %stop = add i64 %first, %dealt
  %counter = call ptr @own(ptr %pool, i64 %thread, i64 0)
  %end = call ptr @own(ptr %pool, i64 %thread, i64 1)
  store i64 %start, ptr %counter
  store i64 %stop, ptr %end
  %undealt = icmp slt i64 %another, %threads
  br i1 %undealt, label %deal, label %announce
announce:
  store atomic i64 1, ptr %open seq_cst, align 8
  atomicrmw add ptr %count, i64 1 seq_cst
  br label %look
look:
  %helper = phi i64 [1, %announce], [%neighbour, %awake]
  %sleeps = call ptr @own(ptr %pool, i64 %helper, i64 2)
  %slept = atomicrmw xchg ptr %sleeps, i64 0 seq_cst
  %asleep = icmp ne i64 %slept, 0
  br i1 %asleep, label %wake, label %awake
wake:
  %release = call ptr @pointer(ptr %pool, i64 6)
  %lock = call ptr @pointer(ptr %sleeps, i64 1)
  call void %release(ptr %lock)
  br label %awake
awake:
  %neighbour = add i64 %helper, 1
  %others = icmp slt i64 %neighbour, %threads
  br i1 %others, label %look, label %work
work:
  call void @share(ptr %pool, i64 0)
  store atomic i64 0, ptr %open seq_cst, align 8
  br label %wait
wait:
  %spins = phi i64 [0, %work], [%spun, %busy], [%spun, %nap]
  %helpers = load atomic i64, ptr %working seq_cst, align 8
  %finished = icmp eq i64 %helpers, 0
  br i1 %finished, label %leave, label %busy
busy:
  %spun = add i64 %spins, 1
  %patient = icmp slt i64 %spun, 100000
  br i1 %patient, label %wait, label %nap
nap:  ; the helper has probably lost its core, so let it have this one
  %acquire = call ptr @pointer(ptr %pool, i64 7)
  %held = call ptr @pointer(ptr %pool, i64 8)
  call i32 %acquire(ptr %held, i64 20, i32 0)
  br label %wait
leave:
  store atomic i64 0, ptr %pool release, align 8
  br label %done
done:
  ret void
}

; A helper's whole life. It watches for the next group for a while, and then sleeps until woken.
define void @help(ptr %pool, i64 %thread) {
entry:
  %open = getelementptr i64, ptr %pool, i64 1
  %working = getelementptr i64, ptr %pool, i64 2
  %count = getelementptr i64, ptr %pool, i64 16
  %sleeps = call ptr @own(ptr %pool, i64 %thread, i64 2)
  br label %watch
watch:
  %seen = phi i64 [0, %entry], [%seen, %idle], [%seen, %sleep], [%now, %leave]
  %spins = phi i64 [0, %entry], [%spun, %idle], [0, %sleep], [0, %leave]
  %now = load atomic i64, ptr %count acquire, align 8
  %same = icmp eq i64 %now, %seen
  br i1 %same, label %idle, label %join
idle:
  %spun = add i64 %spins, 1
  %patient = icmp slt i64 %spun, 200000
  br i1 %patient, label %watch, label %sleep
sleep:
  store atomic i64 1, ptr %sleeps seq_cst, align 8
  %acquire = call ptr @pointer(ptr %pool, i64 7)
  %lock = call ptr @pointer(ptr %sleeps, i64 1)
  call i32 %acquire(ptr %lock, i64 -1, i32 0)
  br label %watch
join:  ; counted first, so that the caller cannot leave between this look and the work
  atomicrmw add ptr %working, i64 1 seq_cst
  %state = load atomic i64, ptr %open seq_cst, align 8
  %in.time = icmp ne i64 %state, 0
  br i1 %in.time, label %work, label %leave
work:
  call void @share(ptr %pool, i64 %thread)
  br label %leave
leave:
  atomicrmw sub ptr %working, i64 1 seq_cst
  br label %watch
}

; Gives the place of the entry at which it has stopped: one for Python, one whose index was out of
; range, a jump for which the fuel has run out, or a group that has more tiles to do. For that last,
; `progress` says how many are done, and is otherwise 0.
define i64 @walk(ptr %table, ptr %frame, i64 %from, ptr %pool) {
entry:
  %progress = getelementptr i64, ptr %frame, i64 3
  %fuel = getelementptr i64, ptr %frame, i64 2
  br label %step
step:
  %at = phi i64 [%from, %entry], [%next, %check], [%chosen, %branch], [%next, %jump]
  %item = getelementptr i64, ptr %table, i64 %at
  %kind = load i64, ptr %item
  %length = call i64 @word(ptr %item, i64 1)
  %next = add i64 %at, %length
  switch i64 %kind, label %launch [
    i64 0, label %stop  i64 1, label %jump  i64 2, label %branch  i64 3, label %tiled ]
launch:
  %kernel = inttoptr i64 %kind to ptr
  %end = call i64 @word(ptr %item, i64 2)
  %words = getelementptr i64, ptr %item, i64 3
  call void %kernel(ptr %words, ptr %frame, i64 0, i64 %end, ptr null)
  br label %check
tiled:
  %first = load i64, ptr %progress
  %tiles = call i64 @word(ptr %item, i64 4)
  %turn = call i64 @word(ptr %item, i64 8)
  %reach = add i64 %first, %turn
  %unfinished = icmp slt i64 %reach, %tiles
  %last = select i1 %unfinished, i64 %reach, i64 %tiles
  %so.far = select i1 %unfinished, i64 %reach, i64 0
  store i64 %so.far, ptr %progress
  call void @group(ptr %item, ptr %frame, ptr %pool, i64 %first, i64 %last)
  br i1 %unfinished, label %stop, label %check
check:
  %failed = load i64, ptr %frame
  %fine = icmp eq i64 %failed, 0
  br i1 %fine, label %step, label %stop
branch:
  %slot = call i64 @word(ptr %item, i64 2)
  %offset = call i64 @word(ptr %item, i64 3)
  %slots = getelementptr i64, ptr %frame, i64 4
  %base = call ptr @pointer(ptr %slots, i64 %slot)
  %predicate = getelementptr i8, ptr %base, i64 %offset
  %byte = load i8, ptr %predicate
  %true = icmp ne i8 %byte, 0
  %inside = add i64 %at, 4
  %chosen = select i1 %true, i64 %inside, i64 %next
  br label %step
jump:
  %cost = call i64 @word(ptr %item, i64 2)
  %had = load i64, ptr %fuel
  %has = sub i64 %had, %cost
  store i64 %has, ptr %fuel
  %enough = icmp sge i64 %has, 0
  br i1 %enough, label %step, label %stop
stop:
  ret i64 %at
}
