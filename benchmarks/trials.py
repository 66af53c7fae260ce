"""The work that is timed.

Each trial is a generator, which takes a contender's name and client, prepares, and then for ever
does the work once, checks the result, and yields the seconds that one unit of the work took.
"""

import asyncio
import contextlib
import functools
from time import perf_counter

import numpy as np

import compilers
import tensorwire as tw
from compilers import JAX, NUMBA
from contenders import FIXED, GRPCIO, JIT, LATER, NUMPY, Ours
from programs import gpt2

# isort: split
import search_service  # `programs` has put the examples on the path

BULK_MIB = 256
TOKENS = 20


def _namespace(client):
    if client is None:
        return np
    client.make_default()
    return tw


def _touch_free_memory(size):
    """A virtual machine hands free pages back to its host, and whoever next touches them pays."""
    np.ones(size, np.uint8)


def _means(name, client):
    """How a contender gets its own copy of an array, and how it waits for a result."""
    if client:
        return client.upload, lambda _: tw.synchronize()
    if name in (JAX, NUMBA):
        return compilers.load(name).upload, compilers.load(name).wait
    return np.copy, lambda _: None


def compute(
    work, inputs, units=1, *, moving=False, compiled=None, calls=1, waits=None, rtol=1e-4, atol=1e-6
):
    """`work(xp, *arrays)` on arrays that are in place already; or, if `moving`, from and to here.

    Without `moving` the time ends when the result exists on the server. Every call has new copies
    of the inputs, since the work may write to them. A round is the mean of `calls` calls.

    `compiled(name)` gives the same work for `JIT`, `JAX` or `NUMBA`, as a function of the arrays.
    If `waits` is given, it is how many round trips `JIT` must take once it has been traced.
    """

    @functools.cache
    def hosts_and_expected():
        hosts = inputs(np.random.default_rng(0))
        return hosts, work(np, *(each.copy() for each in hosts))

    def once(function, name, client, waits=None):
        (hosts, expected), (upload, wait) = hosts_and_expected(), _means(name, client)
        xp = _namespace(client)
        arrays = [each.copy() if moving else upload(each) for each in hosts]
        wait(arrays)
        _touch_free_memory(6 * expected.nbytes)
        before, start = client and client.stats(), perf_counter()
        if moving:
            result = np.asarray(function(*map(xp.asarray, arrays)))
        else:
            result = function(*arrays)
            wait(result)
        seconds = perf_counter() - start
        assert waits is None or client.stats().round_trips - before.round_trips == waits
        result = np.asarray(result)
        assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
        if not np.array_equal(result, expected):  # sums may be taken in another order
            np.testing.assert_allclose(result, expected, rtol, atol, equal_nan=False, err_msg=name)
        return seconds / units

    def trial(name, client):
        plain = functools.partial(work, _namespace(client))
        call = compiled(name) if name in (JIT, JAX, NUMBA) else plain, name, client
        try:
            yield once(*call)
            while True:
                yield sum(once(*call, waits if name == JIT else None) for _ in range(calls)) / calls
        finally:
            hosts_and_expected.cache_clear()

    return trial


@functools.cache
def _language_model():
    weights = gpt2.load_weights()
    prompt = [int(id_) for id_ in gpt2.load_tokenizer().encode(gpt2.PROMPT).ids]
    return weights, prompt, list(gpt2.Model(np, weights).generate(prompt, TOKENS))


def tokens(name, client):
    weights, prompt, expected = _language_model()
    xp = _namespace(client)
    if name == JAX:
        model = compilers.load(JAX).LanguageModel(weights)
    else:
        model = gpt2.CompiledModel(weights) if name == JIT else gpt2.Model(xp, weights)
    if client:
        tw.synchronize()
    while True:
        _namespace(client)
        start = perf_counter()
        generated = list(model.generate(prompt, TOKENS))
        seconds = perf_counter() - start
        assert generated == expected, name
        yield seconds / TOKENS


def first_tokens(name, client):
    """The same in a new session each round, which has planned and learnt nothing yet."""
    if name == LATER:
        yield from tokens(name, client)
    while True:
        with (
            contextlib.closing(Ours(client.address)) if client else contextlib.nullcontext() as new
        ):
            seconds = next(tokens(name, new))
        yield seconds


def bounded(step, shape):
    """`step(x, i)` for each `i` along the first axis; for `FIXED`, as often for the middle one.

    Every result is kept and checked, so that none can be skipped as unused.
    """

    def trial(name, client):
        host, count = np.random.default_rng(0).random(shape), shape[0]
        x = _namespace(client).asarray(host)
        bounds = [count // 2] * count if name == FIXED else [*range(count)]
        expected, (_, wait) = np.stack([step(host, i) for i in bounds]), _means(name, client)
        while True:
            xp = _namespace(client)
            start = perf_counter()
            results = [step(x, i) for i in bounds]
            wait(results)
            seconds = perf_counter() - start
            parts = [np.asarray(xp.stack(results[i : i + 200])) for i in range(0, count, 200)]
            np.testing.assert_allclose(np.concatenate(parts), expected, rtol=1e-12)
            del results
            wait(None)  # for the frees, which would else run in another contender's time
            yield seconds / count

    return trial


def search(rows, width, k=10, count=10):
    """The example's search, as a web worker awaits it: with its lookup, upload and read."""

    def local(matrix, query):
        scores = matrix @ query
        best = np.argpartition(scores, -k)[-k:]
        best = best[np.argsort(-scores[best])]
        return best, scores[best]

    def trial(name, client):
        rng = np.random.default_rng(0)
        matrix, queries = (rng.standard_normal((n, width), np.float32) for n in (rows, count))
        expected = [local(matrix, query) for query in queries]

        async def timed():
            start = perf_counter()
            found = [
                await search_service.top_k(query, k) if client else local(matrix, query)
                for query in queries
            ]
            seconds = perf_counter() - start
            for (best, scores), (their_best, their_scores) in zip(found, expected, strict=True):
                np.testing.assert_array_equal(best, their_best)
                np.testing.assert_allclose(scores, their_scores, rtol=1e-5)
            return seconds / count

        with contextlib.ExitStack() as stack:
            if client:
                tw.publish(search_service.NAME, client.upload(matrix))
                stack.callback(tw.unpublish, search_service.NAME)
            while True:
                _namespace(client)
                yield asyncio.run(timed())

    return trial


def adds(counts, reads):
    """Dependent adds of 16 elements, with one read at the end, or with `reads` one after each.

    `counts` gives the adds a round, by contender, so that each runs for a fraction of a second.
    """

    def trial(name, client):
        count, ones = counts.get(name, counts[None]), np.ones(16)
        if name == GRPCIO:
            x, step, chain = ones.tobytes(), None, lambda x, *_: (x, client.ping(x))
        elif name == NUMPY:
            x, step, chain = 0 * ones, ones, _local_chain
        else:
            x, step, chain = client.upload(0 * ones), client.upload(ones), client.chain
        total = 0
        while True:
            start = perf_counter()
            for _ in range(count if reads else 1):
                x, values = chain(x, step, 1 if reads else count)
            seconds = perf_counter() - start
            total += count
            assert values == x if name == GRPCIO else np.array_equal(values, total * ones)
            yield seconds / count

    return trial


def _local_chain(x, step, count):
    for _ in range(count):
        x = x + step
    return x, x


def transfer(direction):
    """The time of the upload or of the download of an array that goes both ways."""

    def once(client):
        host = np.arange(BULK_MIB * 2**17, dtype=np.float64)
        _touch_free_memory(4 * host.nbytes)
        start = perf_counter()
        handle = client.upload(host)
        uploaded = perf_counter()
        back = client.download(handle)
        seconds = {"up": uploaded - start, "down": perf_counter() - uploaded}
        assert np.array_equal(back, host)
        return seconds[direction] / BULK_MIB

    def trial(name, client):
        while True:
            yield once(client)

    return trial
