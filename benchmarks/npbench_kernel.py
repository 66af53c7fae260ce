"""One kernel of NPBench, timed and checked beside NumPy in a process that `npbench.py` starts."""

import builtins
import contextlib
import importlib.util
import json
import runpy
import signal
import time
import traceback
from typing import NamedTuple

import numpy as np

import compilers
import tensorwire as tw
import tensorwire.numpy
from compilers import JAX, NUMBA

COUNTS = ("ops", "round_trips", "implicit_downloads")
REPEAT_BUDGET_S = 2  # no further run starts once a side has taken this long
VERSIONS = {JAX: ["jax", "jax_lib"], NUMBA: ["numba_n", "numba_np", "numba_npr"]}


class KernelTimeout(BaseException):
    """Not an Exception, so that no kernel or library swallows it."""


class WrongResultError(Exception):
    """A kernel's outputs are not NumPy's."""


@contextlib.contextmanager
def time_limit(seconds):
    def raise_timeout(*_):
        raise KernelTimeout(f"after {seconds:g} s")

    signal.signal(signal.SIGALRM, raise_timeout)
    # The alarm repeats, since Python drops an exception that is raised inside a finalizer.
    signal.setitimer(signal.ITIMER_REAL, seconds, 0.5)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def load_kernel(path, name, namespace):
    """A function of the file, with `import numpy` giving `namespace` in that file alone."""

    def importer(module, *args, **kwargs):
        return namespace if module == "numpy" else __import__(module, *args, **kwargs)

    scope = {"__name__": path.stem, "__builtins__": {**vars(builtins), "__import__": importer}}
    exec(compile(path.read_text(), str(path), "exec"), scope)
    return scope[name]


def load_rival(path, name):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return getattr(module, name)


def make_inputs(folder, info, preset):
    data = dict(info["parameters"][preset])
    if init := info.get("init"):
        initialize = runpy.run_path(str(folder / f"{info['module_name']}.py"))[init["func_name"]]
        made = initialize(*(data[name] for name in init["input_args"]))
        names = init["output_args"]
        data.update(zip(names, made if len(names) > 1 else [made], strict=True))
    return data


class Run(NamedTuple):
    """One call: what it returned, its array arguments afterwards, and what it cost."""

    returned: list
    arrays: dict
    seconds: float
    counts: dict


class Kernel:
    """A kernel's files and inputs, with NumPy's outputs and time."""

    def __init__(self, name, options):
        described = options.npbench / "bench_info" / f"{name}.json"
        self.info, self.options = json.loads(described.read_text())["benchmark"], options
        self.folder = options.npbench / "npbench" / "benchmarks" / self.info["relative_path"]

    def path(self, version="numpy"):
        return self.folder / f"{self.info['module_name']}_{version}.py"

    def load(self, namespace):
        return load_kernel(self.path(), self.info["func_name"], namespace)

    def run_numpy(self):
        self.data = make_inputs(self.folder, self.info, self.options.preset)
        self.expected, _, self.numpy_s = self.measure(self.load(np), np.copy, lambda _: None)

    def measure(self, function, copy, wait, counts=dict):
        """The first run, the last, and the best time. With --jit the first is one more, apart."""

        def run():
            arrays = {name: copy(self.data[name]) for name in self.info["array_args"]}
            arguments = [(self.data | arrays)[name] for name in self.info["input_args"]]
            wait(arrays)
            before, start = counts(), time.perf_counter()
            returned = function(*arguments)
            wait(returned)
            seconds = time.perf_counter() - start
            used = {name: count - before[name] for name, count in counts().items()}
            returned = returned if isinstance(returned, (tuple, list)) else [returned]
            return Run([value for value in returned if value is not None], arrays, seconds, used)

        first = last = run()
        times = [] if self.options.jit else [first.seconds]
        while len(times) < self.options.repeat and sum(times) < REPEAT_BUDGET_S:
            last = run()
            times.append(last.seconds)
        return first, last, min(times)

    def difference(self, expected, got):
        """Why an output fails NPBench's test (allclose, or an error of small norm), or None."""
        want, have, info = np.asarray(expected), np.asarray(got), self.info
        if want.shape != have.shape:
            return f"has shape {have.shape}, not {want.shape}"
        if np.allclose(want, have, rtol=info.get("rtol", 1e-5), atol=info.get("atol", 1e-8)):
            return None
        with np.errstate(all="ignore"):
            error = np.linalg.norm(want - have) / np.linalg.norm(want)
        return None if error < info.get("norm_error", 1e-5) else f"has relative error {error:.3g}"

    def check(self, run, which):
        """The same code has run, so every result and every array argument must be NumPy's."""
        want, have = (dict(enumerate(each.returned)) | each.arrays for each in (self.expected, run))
        if len(want) != len(have):
            raise WrongResultError(f"{which} call: {len(have)} outputs, not {len(want)}")
        for name in want:
            if why := self.difference(want[name], have[name]):
                raise WrongResultError(f"{which} call: output {name} {why}")

    def check_rewritten(self, run):
        """What NumPy's kernel returns, or else what it writes, must be among a rival's outputs.

        JAX cannot write to an argument, so its versions return some of those and drop the others.
        """
        returned, arrays, *_ = self.expected
        changed = [name for name in arrays if not np.array_equal(arrays[name], self.data[name])]
        for want in returned or [arrays[name] for name in self.info.get("output_args") or changed]:
            if all(self.difference(want, have) for have in [*run.returned, *run.arrays.values()]):
                raise WrongResultError("an output of NumPy's is not among its own")

    def run_tensorwire(self):
        session = tw.connect()  # never closed, which would wait for a timed-out kernel's queue

        def counts():
            stats = session.stats()
            return {key: getattr(stats, key) for key in COUNTS}

        with time_limit(self.options.timeout):
            function = self.load(np if self.options.keep_numpy else tensorwire.numpy)
            function = tw.jit(function) if self.options.jit else function
            first, last, best = self.measure(
                function, tw.asarray, lambda _: tw.synchronize(), counts
            )
        self.check(first, "first")
        self.check(last, "last")
        return {"tensorwire_s": best, "ratio": best / self.numpy_s, "first_s": first.seconds}, first

    def run_rival(self, rival, version):
        module = compilers.load(rival)
        with time_limit(self.options.timeout):
            function = load_rival(self.path(version), self.info["func_name"])
            first, last, best = self.measure(function, module.upload, module.wait)
        self.check_rewritten(last)
        return {"version": version, "ratio": best / self.numpy_s, "first_s": first.seconds}, first


def describe(error, path):
    """An error's first line, with the kernel's line that it came from."""
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
    where = f" (line {lines[-1]})" if lines else ""
    return f"{type(error).__name__}: {error}".splitlines()[0] + where


def outcome(kernel, work, *arguments):
    """The status and the figures of one contender's attempt."""
    try:
        figures, first = work(*arguments)
        return figures | first.counts | {"status": "right", "detail": ""}
    except KernelTimeout as error:
        return {"status": "timeout", "detail": str(error)}
    except WrongResultError as error:
        return {"status": "wrong", "detail": str(error)}
    except Exception as error:  # noqa: BLE001 (any failure is this kernel's result)
        status = "untraceable" if isinstance(error, tw.errors.TraceError) else "error"
        return {"status": status, "detail": describe(error, kernel.path())}


def run_here(name, contender, options):
    """A kernel's result on tensorwire; or for a rival, that of its fastest right version."""
    kernel = Kernel(name, options)
    try:
        kernel.run_numpy()
    except Exception as error:  # noqa: BLE001 (any failure is this kernel's result)
        return {"status": "numpy_fails", "detail": describe(error, kernel.path())}
    if contender in VERSIONS:
        versions = [each for each in VERSIONS[contender] if kernel.path(each).exists()]
        results = [outcome(kernel, kernel.run_rival, contender, each) for each in versions]
    else:
        results = [outcome(kernel, kernel.run_tensorwire)]
    missing = {"status": "missing", "detail": "NPBench has no version for it"}
    best = min(results, key=lambda result: result.get("ratio", np.inf), default=missing)
    return {"numpy_s": kernel.numpy_s, **best}
