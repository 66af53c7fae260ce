"""A prelude that makes one step of writing a file fail."""

# Counts each use of the disk that a save makes, and at the one that the file `fault` numbers, dies
# or fails as a full disk does.
_FAULTY = """
import errno, os, sys
from tensorwire_server.files import formats
def step():
    if os.path.exists(FAULT):
        with open(FAULT, "r+") as file:
            left, kind = file.read().split()
            file.seek(0)
            file.write(f"{int(left) - 1:<3} {kind}")
        if left == "0":
            os._exit(9) if kind == "kill" else None
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
def hook(event, arguments):
    if event in ("open", "os.mkdir", "os.rename", "os.link", "os.chmod"):
        cleaning = event == "open" and sys._getframe(1).f_globals["__name__"] == "shutil"
        if ".draft" in str(arguments[0]) and not cleaning:
            step()
sys.addaudithook(hook)
def write(file, *rest, write=formats.write):
    write(file, *rest)
    whole = file.read_bytes()
    os.truncate(file, len(whole) // 2)
    step()
    file.write_bytes(whole)
formats.write, os.fsync = write, lambda file, fsync=os.fsync: step() or fsync(file)
"""


def faulty(file):
    """Writing "STEP kill" or "STEP full" to the file arms it."""
    return f"FAULT = {str(file)!r}{_FAULTY}"
