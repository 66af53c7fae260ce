"""`jit`: the decorator, and the traces that a decorated function keeps."""

from __future__ import annotations

import functools
import inspect
import sys
import threading
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, ParamSpec, TypeVar, overload

import numpy as np

from tensorwire._core.array import Array
from tensorwire._core.conversion import asarray
from tensorwire._core.downloads import callers_level
from tensorwire._jit import trees
from tensorwire._jit.trace import Trace
from tensorwire._session.connect import default_session
from tensorwire._session.recording import RECORDERS, current, forbid_waiting
from tensorwire_api import errors
from tensorwire_api.schema.interning import Kind

P = ParamSpec("P")
R = TypeVar("R")

_MOST_TRACES, _WARN_AT = 64, 8


def jit(function: Callable[P, R], /) -> Jitted[P, R]:
    """Send a function to the server once, so that each later call is a single op.

    The first call with some shapes and dtypes runs `function` on traced arrays, which have no
    values, and records its ops. Later calls run no Python of it, and do not wait. Arguments and
    results are arrays in any nest of tuples, lists and dicts. Anything else is a constant, and
    another value traces again. Writes to arguments and to closed-over arrays take effect.
    """
    if not callable(function):
        raise errors.SignatureError(
            "jit: takes a function, not {type}", type=type(function).__name__
        )
    return Jitted(function)


class Jitted(Generic[P, R]):
    """What `jit` gives."""

    def __init__(self, function: Callable[P, R]) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._traces: dict[tuple[Any, ...], Trace] = {}
        self._lock = threading.RLock()
        self._latest: dict[str, list[Any]] = {}  # each argument's key in the latest trace
        self._retraces = 0
        self._methods: dict[int, Jitted[..., R]] = {}  # by the `id` of the object

    def __call__(self, /, *values: P.args, **named: P.kwargs) -> R:
        if RECORDERS and (recorder := current()) is not None:
            return self._inlined(recorder, values, named)
        trace, passed = self._find(values, named)
        return trace.call(passed)  # type: ignore[no-any-return]

    def explain(self, /, *values: P.args, **named: P.kwargs) -> str:
        """What a call with these arguments would do, as text. This waits, and runs nothing."""
        forbid_waiting()
        trace, passed = self._find(values, named)
        return trace.explain(passed)

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Jitted[P, R]: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None) -> _Method[R]: ...
    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else _Method(self, instance)

    def _for(self, instance: object, values: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
        """What a method's call goes to, with which arguments.

        An object's traces are its own, so that they and the arrays that they close over go with it.
        """
        if not type(instance).__weakrefoffset__ or isinstance(instance, dict | list):
            return self, (instance, *values)
        if (own := self._methods.get(key := id(instance))) is None:
            function, methods = self._function, self._methods
            held = weakref.ref(instance, functools.partial(methods.pop, key))

            def method(_: None, /, *values: Any, **named: Any) -> Any:
                return function(held(), *values, **named)  # type: ignore[arg-type]

            own = methods[key] = Jitted(functools.wraps(function)(method))
        return own, (None, *values)

    def __repr__(self) -> str:
        return f"jit({self._function!r})"

    def __reduce__(self) -> Any:
        """Traces stay behind. A decorated function goes by its name, as a plain one does."""
        found: object = sys.modules.get(self.__module__)
        name = getattr(self, "__qualname__", "")
        for part in name.split("."):
            found = getattr(found, part, None)
        return name if found is self and self.__module__ != "__main__" else (jit, (self._function,))

    def _find(self, values: Sequence[Any], named: Mapping[str, Any]) -> tuple[Trace, list[Any]]:
        key: list[Any] = []
        passed: list[Any] = []
        trees.add_keys(values, key, passed)
        if named:
            key.append(tuple(named))
            trees.add_keys(named.values(), key, passed)
        if not (passed and type(passed[0]) is Array) and not any(type(x) is Array for x in passed):
            key.append(default_session())  # no array names a session
        if (trace := self._traces.get(frozen := tuple(key))) is None:
            trace = Trace(self._function, values, named)
            self._keep(frozen, trace)
            self._count(values, named)
        return trace, passed

    def _keep(self, key: tuple[Any, ...], trace: Trace) -> None:
        with self._lock:
            kept = {k: x for k, x in self._traces.items() if x.session._link.failure is None}
            self._traces = dict([*kept.items(), (key, trace)][-_MOST_TRACES:])

    def _count(self, values: Sequence[Any], named: Mapping[str, Any]) -> None:
        """Warn, once, if the arguments keep causing new traces."""
        keys = {name: _key(value) for name, value in self._by_name(values, named).items()}
        changed = [name for name, key in keys.items() if self._latest.get(name, key) != key]
        self._latest = keys
        self._retraces += bool(changed)
        if changed and self._retraces == _WARN_AT:
            warnings.warn(
                f"jit: {getattr(self, '__qualname__', 'a function')} has been traced again "
                f"{_WARN_AT} times, most recently because of its argument '{changed[0]}'. Each new "
                "shape or constant traces again; pass a number that changes as a 0-d array",
                RuntimeWarning,
                stacklevel=callers_level(),
            )

    def _by_name(self, values: Sequence[Any], named: Mapping[str, Any]) -> Mapping[str, Any]:
        try:
            return inspect.signature(self._function).bind(*values, **named).arguments
        except (TypeError, ValueError):  # it has no signature, or one that a wrapper has changed
            return {str(place): value for place, value in enumerate(values)} | dict(named)

    def _inlined(self, recorder: Any, values: Any, named: Any) -> R:
        """A call from inside another trace, whose ops simply join that trace."""

        def on_server(leaf: Any) -> Any:
            if not isinstance(leaf, np.ndarray):
                return leaf
            x: Any = asarray(leaf, device=recorder.device)
            recorder.on_host.add(x._buffer)
            uploaded.append(x._buffer)
            return x

        uploaded: list[int] = []
        values, named = trees.mapped(on_server, (values, named))
        try:
            return self._function(*values, **named)
        finally:
            recorder.on_host.difference_update(uploaded)


def _key(value: Any) -> list[Any]:
    """An argument's key, but for its arrays' sessions: a new session is no reason for a warning."""
    key: list[Any] = []
    trees.add_keys((value,), key, [])
    return [(x.dtype, x.readonly, str(x.device)) if type(x) is Kind else x for x in key]


class _Method(Generic[R]):
    """A jitted function that is bound to an object."""

    def __init__(self, function: Jitted[..., R], instance: object) -> None:
        self.__func__, self.__self__ = function, instance

    def __call__(self, /, *values: Any, **named: Any) -> R:
        function, values = self.__func__._for(self.__self__, values)
        return function(*values, **named)  # type: ignore[no-any-return]

    def explain(self, /, *values: Any, **named: Any) -> str:
        """As the function's."""
        function, values = self.__func__._for(self.__self__, values)
        return str(function.explain(*values, **named))

    def __getattr__(self, name: str) -> Any:
        if name in ("__name__", "__qualname__"):
            return getattr(self.__func__, name)
        raise AttributeError(name)
