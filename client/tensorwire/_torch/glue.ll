; The virtual methods that PyTorch's C++ needs of a device. `native.py` puts them into its tables.
; None runs Python or throws, so PyTorch may call them from destructors and without the GIL.
;
; A c10::Device is an i16: the index in the high byte, and in the low one 20, for PrivateUse1.
; A c10::Stream is a device and an id. There is one stream a device, and its id is 0.

@current = global ptr null                   ; the key of each thread's device index
@count = global i8 1
@used = global [128 x i64] zeroinitializer   ; bytes of live storages, by device
@peak = global [128 x i64] zeroinitializer
@next = global i64 72057594037927936         ; 2**56, where no process has memory
@allocator = global ptr null                 ; a c10::Allocator is just the address of its table
@generator_device = global i64 0             ; the offset of the device in a c10::GeneratorImpl

declare ptr @PyThread_tss_get(ptr)
declare i32 @PyThread_tss_set(ptr, ptr)
declare ptr @operator_new(i64)
declare i32 @delete_tensor(ptr)
declare ptr @wrap_tensor(ptr)
declare void @empty_strided(ptr sret(ptr), ptr, i64, ptr, i64, ptr, i64, i8 signext)
declare void @cpu_generator(ptr sret(ptr), i64)

define i64 @get_index() {
  %key = load ptr, ptr @current
  %held = call ptr @PyThread_tss_get(ptr %key)
  %index = ptrtoint ptr %held to i64
  ret i64 %index
}

define void @set_index(i64 %index) {
  %key = load ptr, ptr @current
  %held = inttoptr i64 %index to ptr
  call i32 @PyThread_tss_set(ptr %key, ptr %held)
  ret void
}

define signext i8 @device_type() {
  ret i8 20
}

define signext i8 @device_count() {
  %count = load i8, ptr @count
  ret i8 %count
}

define i16 @get_device() {
  %index = call i64 @get_index()
  %low = trunc i64 %index to i16
  %high = shl i16 %low, 8
  %device = or i16 %high, 20
  ret i16 %device
}

; A device with no index, which is -1, stands for the current one.
define i16 @indexed(i16 %device) {
  %open = icmp slt i16 %device, 0
  %current = call i16 @get_device()
  %chosen = select i1 %open, i16 %current, i16 %device
  ret i16 %chosen
}

define i16 @exchange_device(ptr %this, i16 %device) {
  %before = call i16 @get_device()
  %chosen = call i16 @indexed(i16 %device)
  %high = lshr i16 %chosen, 8
  %index = zext i16 %high to i64
  call void @set_index(i64 %index)
  ret i16 %before
}

define { i64, i64 } @get_stream(ptr %this, i16 %device) {
  %chosen = call i16 @indexed(i16 %device)
  %wide = zext i16 %chosen to i64
  %stream = insertvalue { i64, i64 } zeroinitializer, i64 %wide, 0
  ret { i64, i64 } %stream
}

define zeroext i1 @yes() {
  ret i1 true
}

define void @nothing() {
  ret void
}

; A c10::DataPtr: an address, a deleter, the deleter's argument, and a device. The address is
; never read. It is unique, since libraries compare addresses to find tensors that share memory.
%DataPtr = type { i64, ptr, i64, i16 }

define void @allocate(ptr sret(%DataPtr) %result, ptr %this, i64 %bytes) {
  %index = call i64 @get_index()
  %used = getelementptr i64, ptr @used, i64 %index
  %peak = getelementptr i64, ptr @peak, i64 %index
  %before = atomicrmw add ptr %used, i64 %bytes monotonic
  %after = add i64 %before, %bytes
  atomicrmw max ptr %peak, i64 %after monotonic
  %padded = add i64 %bytes, 511
  %room = and i64 %padded, -256
  %address = atomicrmw add ptr @next, i64 %room monotonic
  %shifted = shl i64 %bytes, 8
  %receipt = or i64 %shifted, %index
  %device = call i16 @get_device()
  %a = insertvalue %DataPtr undef, i64 %address, 0
  %b = insertvalue %DataPtr %a, ptr @release, 1
  %c = insertvalue %DataPtr %b, i64 %receipt, 2
  %d = insertvalue %DataPtr %c, i16 %device, 3
  store %DataPtr %d, ptr %result
  ret void
}

define void @release(i64 %receipt) {
  %index = and i64 %receipt, 255
  %bytes = lshr i64 %receipt, 8
  %used = getelementptr i64, ptr @used, i64 %index
  atomicrmw sub ptr %used, i64 %bytes monotonic
  ret void
}

; A c10::StorageImpl begins with its table, its reference counts, its memory and its size.
%Storage = type { ptr, i64, %DataPtr, i64 }

define void @resize(ptr %storage, i64 %bytes, i64 %index) {
  %memory = getelementptr %Storage, ptr %storage, i64 0, i32 2
  %size = getelementptr %Storage, ptr %storage, i64 0, i32 3
  %field = getelementptr %DataPtr, ptr %memory, i64 0, i32 2
  %receipt = load i64, ptr %field
  call void @release(i64 %receipt)
  %before = call i64 @get_index()
  call void @set_index(i64 %index)
  call void @allocate(ptr sret(%DataPtr) %memory, ptr null, i64 %bytes)
  call void @set_index(i64 %before)
  store i64 %bytes, ptr %size
  ret void
}

; A torch.Generator of ours is the CPU's, relabelled. Kernels draw only their seeds from it.
define void @new_generator(ptr sret(ptr) %result, ptr %this, i8 signext %index) {
  call void @cpu_generator(ptr sret(ptr) %result, i64 67280421310721)
  %generator = load ptr, ptr %result
  %offset = load i64, ptr @generator_device
  %field = getelementptr i8, ptr %generator, i64 %offset
  %low = sext i8 %index to i16
  %high = shl i16 %low, 8
  %device = or i16 %high, 20
  store i16 %device, ptr %field
  ret void
}

; A new torch.Tensor. `layout` holds the rank, the lengths and the strides. Needs the GIL.
define ptr @new_tensor(ptr %layout, i64 %keys, i8 signext %dtype, i64 %index) {
  %rank = load i64, ptr %layout
  %shape = getelementptr i64, ptr %layout, i64 1
  %strides = getelementptr i64, ptr %shape, i64 %rank
  %before = call i64 @get_index()
  call void @set_index(i64 %index)
  %tensor = call ptr @operator_new(i64 8)
  call void @empty_strided(ptr sret(ptr) %tensor, ptr %shape, i64 %rank, ptr %strides, i64 %rank,
                           ptr @allocator, i64 %keys, i8 signext %dtype)
  call void @set_index(i64 %before)
  %object = call ptr @wrap_tensor(ptr %tensor)
  call i32 @delete_tensor(ptr %tensor)
  ret ptr %object
}
