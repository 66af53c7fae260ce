"""The work that is timed.

Each trial is a generator, which takes a contender's name and client, prepares, and then for ever
does the work once, checks the result, and yields the seconds that one unit of the work took.
"""

import contextlib
import functools
import sys
from time import perf_counter

import numpy as np

import tensorwire as tw
from contenders import FIXED, GRPCIO, LATER, NUMPY, Ours
from processes import HERE

sys.path.append(str(HERE.parent / "examples"))

import gpt2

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


def compute(work, inputs, units=1, moving=False):
    """`work(xp, *arrays)` on arrays that are in place already; or, if `moving`, from and to here.

    Without `moving` the time ends when the result exists on the server. Every round has new copies
    of the inputs, since the work may write to them.
    """

    @functools.cache
    def hosts_and_expected():
        hosts = inputs(np.random.default_rng(0))
        return hosts, work(np, *(each.copy() for each in hosts))

    def once(xp):
        hosts, expected = hosts_and_expected()
        arrays = [each.copy() if moving or xp is np else tw.asarray(each) for each in hosts]
        if xp is tw:
            tw.synchronize()
        _touch_free_memory(6 * expected.nbytes)
        start = perf_counter()
        result = work(xp, *(map(xp.asarray, arrays) if moving else arrays))
        if moving:
            result = np.asarray(result)
        elif xp is tw:
            tw.synchronize()
        seconds = perf_counter() - start
        result = np.asarray(result)
        assert result.dtype == expected.dtype
        if not np.array_equal(result, expected):  # sums may be taken in another order
            np.testing.assert_allclose(result, expected, rtol=1e-4, atol=1e-6)
        return seconds / units

    def trial(name, client):
        try:
            while True:
                yield once(_namespace(client))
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
    model = gpt2.Model(_namespace(client), weights)
    if client:
        tw.synchronize()
    while True:
        _namespace(client)
        start = perf_counter()
        generated = list(model.generate(prompt, TOKENS))
        seconds = perf_counter() - start
        assert generated == expected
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
    """`step(x, i)` for each `i` along the first axis; for `FIXED`, as often for the middle one."""

    def trial(name, client):
        host, count = np.random.default_rng(0).random(shape), shape[0]
        x = _namespace(client).asarray(host)
        bounds = [count // 2] * count if name == FIXED else [*range(count)]
        while True:
            start = perf_counter()
            for i in bounds:
                result = step(x, i)
            result = np.asarray(result)
            seconds = perf_counter() - start
            np.testing.assert_allclose(result, step(host, bounds[-1]), rtol=1e-12)
            yield seconds / count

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
