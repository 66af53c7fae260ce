"""Kernels for morphology, labels and measurements.

The measurements are written here for both back ends. SciPy's sort every element to find an extreme,
and give positions as lists of tuples.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.errors import InvalidValueError
from tensorwire_api.ops.scipy import regions
from tensorwire_api.schema.declare import Op
from tensorwire_api.schema.spec import Ints, Tensor
from tensorwire_server.backends import scipy_module
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.registry import kernel
from tensorwire_server.kernels.scipy.support import Iterations, from_host, to_host


def _binary(op: Op) -> None:
    @kernel(op)
    def binary(
        xp: Namespace,
        x: NDArray,
        structure: NDArray,
        /,
        origin: Ints,
        *,
        mask: NDArray | None,
        iterations: int,
        border_value: bool,
    ) -> NDArray:
        function = getattr(scipy_module(xp, "ndimage"), op.name.removeprefix("ndimage."))
        mask = None if mask is None else xp.ascontiguousarray(mask)
        settings = {"mask": mask, "border_value": int(border_value), "origin": origin}
        x, pairs = xp.ascontiguousarray(x), zip(structure.shape, x.shape, strict=True)
        if iterations == 1:
            return function(x, structure, **settings)
        centred = not any(origin) and all(k % 2 and k <= n for k, n in pairs)
        if xp is np and centred and structure[tuple(k // 2 for k in structure.shape)]:
            # Each element then changes at most once, and SciPy visits only those that do.
            return function(x, structure, max(min(iterations, x.size, 2**31 - 1), 0), **settings)
        loop, work = Iterations(xp), regions.pass_work(x.shape, structure.shape)
        for _ in range(iterations if iterations > 0 else 2**62):
            loop.count(work)
            before, x = x, function(x, structure, **settings)
            if (x == before).all():
                break
        return x


_binary(regions.binary_erosion)
_binary(regions.binary_dilation)


@kernel(regions.label)
def label(xp: Namespace, x: NDArray, structure: NDArray, /, *, result: Any) -> list[NDArray]:
    if (structure != structure[(slice(None, None, -1),) * x.ndim]).any():
        raise InvalidValueError("the structure is not symmetric about its centre")
    labels, count = scipy_module(xp, "ndimage").label(x, structure, result[0].dtype)
    return [labels, xp.full((), int(count), dtypes.int64)]


@kernel(regions.nearest_background)
def nearest_background(xp: Namespace, x: NDArray, /, sampling: tuple[float, ...]) -> NDArray:
    # CuPy has only two and three axes, and another answer than SciPy's if nothing is false.
    on = xp if xp is not np and x.ndim in (2, 3) and not x.all() else np
    transform = scipy_module(on, "ndimage").distance_transform_edt
    found = transform(x if on is xp else to_host(xp, x), sampling, False, True)
    return (found if on is xp else from_host(xp, found)).astype(dtypes.int32, copy=False)


def _groups(xp: Namespace, labels: NDArray, index: NDArray) -> tuple[NDArray, int, NDArray]:
    """Each element's group, how many groups there are, and the group of each label in `index`."""
    if labels.dtype.kind != "f" and index.dtype.kind != "f":
        labels, index = (x.astype(dtypes.int64, copy=False) for x in (labels, index))
        if int(labels.min()) >= 0 and (most := int(labels.max())) <= labels.size:
            return labels, most + 2, xp.where((index >= 0) & (index <= most), index, most + 1)
    else:
        labels, index = (x.astype(dtypes.float64, copy=False) for x in (labels, index))
    wanted = xp.sort(index)
    nearest = xp.minimum(xp.searchsorted(wanted, labels), wanted.size - 1)
    groups = xp.where(wanted[nearest] == labels, nearest, wanted.size)
    return groups, wanted.size + 1, xp.searchsorted(wanted, index)


def _measurement(op: Op, absent: float) -> Callable[[Callable[..., NDArray]], Any]:
    """Registers a function that gives a value for every group."""

    def register(of_groups: Callable[..., NDArray]) -> Any:
        @kernel(op, widen=dtypes.HALF)
        def measure(
            xp: Namespace, x: NDArray, labels: NDArray, index: NDArray, /, *, result: Tensor
        ) -> NDArray:
            dtype = dtypes.widened(result.dtype)
            if not x.size:
                return xp.full(result.shape, absent, dtype)
            groups, count, chosen = _groups(xp, labels.ravel(), index.ravel())
            found = of_groups(xp, x.ravel(), groups, count)
            return found[chosen].astype(dtype, copy=False).reshape(result.shape)

        return of_groups

    return register


@_measurement(regions.sum_labels, 0)
def _sums(xp: Namespace, x: NDArray, groups: NDArray, count: int) -> NDArray:
    return xp.bincount(groups, x.astype(dtypes.float64, copy=False), count)


@_measurement(regions.mean, np.nan)
def _means(xp: Namespace, x: NDArray, groups: NDArray, count: int) -> NDArray:
    return _sums(xp, x, groups, count) / xp.bincount(groups, None, count)


@_measurement(regions.variance, np.nan)
def _variances(xp: Namespace, x: NDArray, groups: NDArray, count: int) -> NDArray:
    deviations = _means(xp, x, groups, count)[groups]
    deviations -= x
    deviations *= deviations
    return _means(xp, deviations, groups, count)


@_measurement(regions.median, np.nan)
def _medians(xp: Namespace, x: NDArray, groups: NDArray, count: int) -> NDArray:
    order = x.argsort()
    order = order[groups[order].argsort(kind="stable")]
    sizes = xp.bincount(groups, None, count)
    starts = xp.searchsorted(groups[order], xp.arange(count))
    low, high = (
        x[order[(starts + half).clip(0, x.size - 1)]].astype(dtypes.float64)
        for half in ((sizes - 1) // 2, sizes // 2)
    )
    return xp.where(sizes > 0, (low + high) / 2, np.nan)


def _first_extremes(xp: Namespace, ufunc: Any, x: NDArray, groups: NDArray, count: int) -> NDArray:
    if x.dtype.kind == "f":  # as in a sort, NaN is the greatest
        x = xp.where(xp.isnan(x), x.dtype.type(np.inf), xp.minimum(x, np.finfo(x.dtype).max))
    elif x.dtype.itemsize < 4:
        x = x.astype(dtypes.int32)
    elif x.dtype == dtypes.int64:  # which CuPy's `at` lacks; this keeps the order
        x = x.astype(dtypes.uint64) ^ np.uint64(2**63)
    extremes = xp.empty(count, x.dtype)
    extremes[groups] = x  # any member will do to start from
    ufunc.at(extremes, groups, x)
    (places,) = xp.nonzero(extremes[groups] == x)
    firsts = xp.full(count, x.size, dtypes.uint64)
    xp.minimum.at(firsts, groups[places], places.astype(dtypes.uint64))
    return xp.where(firsts == x.size, -1, firsts.astype(dtypes.int64))


@_measurement(regions.minimum_position, -1)
def _least(xp: Namespace, x: NDArray, groups: NDArray, count: int) -> NDArray:
    return _first_extremes(xp, xp.minimum, x, groups, count)


@_measurement(regions.maximum_position, -1)
def _greatest(xp: Namespace, x: NDArray, groups: NDArray, count: int) -> NDArray:
    return _first_extremes(xp, xp.maximum, x, groups, count)
