"""The SDK, the command and a private server, with the calls that Windows or macOS lacks taken away.

This runs on Linux, so it shows only that none of those calls is on the way.
"""

import pytest

from support.harness import run_python

# Each becomes sitecustomize.py, so the server that the program starts gets it too.
NOT_LINUX = """
import builtins, mmap, os, pathlib, platform, sys
def lack(module, *names):
    for name in names:
        vars(module).pop(name, None)
lack(os, "sched_getaffinity", "sched_setaffinity", "memfd_create", "O_PATH", "posix_fadvise")
lack(os, "fdatasync", "pipe2", "eventfd", "posix_fallocate", "O_TMPFILE", "O_DIRECT")
lack(mmap, "MADV_REMOVE")
platform.libc_ver = lambda *_, **__: ("", "")
def exists(path, real=pathlib.Path.exists, **named):
    return not str(path).startswith(ABSENT) and real(path, **named)
pathlib.Path.exists = exists
def is_ours(frame):
    while frame.f_globals["__name__"].startswith(("pathlib", "importlib")) and frame.f_back:
        frame = frame.f_back
    return frame.f_globals["__name__"].startswith("tensorwire")
def refuse(event, arguments):
    if event == "open" and str(arguments[0]).startswith(ABSENT) and is_ours(sys._getframe(1)):
        raise FileNotFoundError(2, "No such file or directory", arguments[0])
ABSENT = "/proc", "/sys"
sys.addaudithook(refuse)
"""
WINDOWS = """
import fcntl, signal, socket, safetensors
import filelock, psutil  # which choose their own system's calls as they are imported
ABSENT += ("/dev/fd",)
lack(socket, "AF_UNIX")
lack(signal, "SIGHUP", "SIGPIPE", "SIGTSTP", "SIGUSR1", "SIGALRM", "setitimer", "pthread_kill")
lack(os, "fork", "register_at_fork", "fchmod", "chown", "killpg", "setsid", "pread", "pwrite")
sys.stdout.reconfigure(newline="\\r\\n")
def importing(name, *rest, real=builtins.__import__, **named):
    if name in ("fcntl", "termios", "tty", "resource", "pwd", "grp") and is_ours(sys._getframe(1)):
        raise ModuleNotFoundError(name)
    return real(name, *rest, **named)
def fsync(file, real=os.fsync):
    if fcntl.fcntl(file, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
        raise OSError(9, "Bad file descriptor")
    real(file)
def safe_open(path, *rest, real=safetensors.safe_open):
    assert not str(path).startswith("/dev/")
    return real(path, *rest)
builtins.__import__, os.fsync, safetensors.safe_open = importing, fsync, safe_open
"""
PROGRAM = """
import subprocess, sys, numpy as np, tensorwire as tw
with tw.connect() as session:
    x = tw.asarray(np.ones(500_000))
    assert (tw.jit(lambda x: tw.exp(x - 1) * 2)(x).numpy() == 2).all()
    for name, value in ("x.npy", x), ("x.npz", {"x": x}), ("x.safetensors", {"x": x}):
        session.save(name, value)
        session.save(name, value, replace=True)
        assert len(session.load(name)) == len(value)
        session.delete_file(name)
    session.cancel()
    command = [sys.executable, "-m", "tensorwire_cli", "ls", "--address", session.address]
    done = subprocess.run(command, capture_output=True, text=True)
    print(session.address.partition(":")[0], done.returncode, "needs a token" in done.stderr)
"""


@pytest.mark.parametrize(
    ("system", "said"),
    [
        pytest.param(NOT_LINUX + WINDOWS, "127.0.0.1 1 True\n", id="Windows"),
        pytest.param(NOT_LINUX, "unix 0 False\n", id="macOS", marks=pytest.mark.slow),
    ],
)
@pytest.mark.slow
def test_a_private_server_works_and_takes_no_other_caller(tmp_path, system, said):
    (tmp_path / "sitecustomize.py").write_text(system)
    settings = {"TENSORWIRE_DATA_DIR": str(tmp_path), "TENSORWIRE_DEVICE": "cpu:0"}
    done = run_python(PROGRAM, PYTHONPATH=str(tmp_path), **settings)
    assert (done.stdout, done.stderr) == (said, "")
    assert (tmp_path / "anonymous").is_dir()
