"""Top-k search over a published matrix, behind an asyncio web server with several workers.

    tensorwire-server --data-dir data &
    TENSORWIRE_ADDRESS=127.0.0.1:50051 uvicorn search_service:app --app-dir examples --workers 4

    curl 127.0.0.1:8000/rows -d '{"rows": [[1, 0], [0, 1]]}'     # appends, or makes the matrix
    curl 127.0.0.1:8000/rows/1 -X PUT -d '{"row": [0.6, 0.8]}'
    curl 127.0.0.1:8000/search -d '{"query": [0, 1], "k": 2}'

It needs `pip install starlette uvicorn`. The workers hold no data, and outlive the tensorwire
server: the first request after a restart brings the matrix back from its file.

A change makes a new matrix and swaps it in, so a search sees all of it or none. That costs a copy,
so send many rows at a time. A change that has been answered with 200 is on the server's disk.
"""

import asyncio
import contextlib
import os

import numpy as np
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

import tensorwire as tw
from tensorwire import errors

NAME, FOLDER = "search.matrix", "search/"
DEADLINE_SECONDS = 10
OUTAGES = errors.SessionLostError, errors.UnavailableError, errors.AbortedError

# So that one worker's requests do not each load the matrix, or each copy it, at the same time.
restoring, changing = asyncio.Lock(), asyncio.Lock()


async def through_outages(call, *arguments):
    """Repeat a call that is safe to repeat. After a loss, the next try gets a new session."""
    while True:
        with contextlib.suppress(*OUTAGES):
            return await call(*arguments)
        await asyncio.sleep(0.1)


async def saved_files(session):
    """The matrix's files, the newest last."""
    return [path for path in await session.files_async() if path.startswith(FOLDER)]


async def current():
    """The matrix, or None if there has never been one."""
    with contextlib.suppress(errors.NotFoundError):
        return await tw.lookup_async(NAME)
    async with restoring:
        session = await tw.default_session_async()
        while NAME not in await session.names_async():
            if not (files := await saved_files(session)):
                return None
            # Either error means that another worker has been quicker.
            with contextlib.suppress(errors.NotFoundError, errors.AlreadyExistsError):
                restored = await session.load_async(files[-1])
                await tw.publish_async(NAME, restored, on_failed_write="keep")
        return await tw.lookup_async(NAME)


async def save(session):
    """Write the matrix to a file with the next number, and remove the older ones.

    With one path, a slow worker could overwrite a newer matrix. Here the matrix is looked up after
    the files are listed, so each file has all that those before it had.
    """
    while True:
        older = await saved_files(session)
        number = int(older[-1].removeprefix(FOLDER).removesuffix(".npy")) + 1 if older else 0
        with session.as_default():  # if the server has restarted, fail, and save no other matrix
            matrix = await tw.lookup_async(NAME)
        with contextlib.suppress(errors.AlreadyExistsError):
            await session.save_async(f"{FOLDER}{number:012}.npy", matrix)
            break
    for path in older:
        with contextlib.suppress(errors.NotFoundError):
            await session.delete_file_async(path)


async def change(edit):
    """Swap in `await edit(old)`, starting again if another worker gets in between."""
    async with changing:
        while True:
            old = await through_outages(current)
            new = await edit(old)
            with contextlib.suppress(errors.ConflictError, errors.AlreadyExistsError):
                await tw.publish_async(NAME, new, replacing=old, on_failed_write="keep")
                break
        await save(new.device.session)
    return len(new)


async def top_k(query, k):
    """The `k` rows whose products with the query are greatest, and those products."""
    matrix = await current()
    require_width(query, matrix)
    await matrix.device.session.drain()
    best = tw.top_k(matrix @ query, min(k, len(matrix)))
    return await tw.read_async(best.indices, best.values)


def numbers(given, ndim):
    with np.errstate(over="ignore"):
        array = np.array(given, np.float32)
    if array.ndim != ndim or not array.size or not np.isfinite(array).all():
        raise ValueError(f"expected {'lists' if ndim == 2 else 'a list'} of finite numbers")
    return array


def require_width(array, matrix):
    if matrix is None:
        raise ValueError("there is no matrix yet; POST some rows")
    if array.shape[-1] != matrix.shape[1]:
        raise ValueError(f"a row has {matrix.shape[1]} numbers, not {array.shape[-1]}")


async def search(body):
    query, k = numbers(body["query"], 1), body.get("k", 10)
    if type(k) is not int or not 0 < k <= 1000:
        raise ValueError("k is a whole number from 1 to 1000")
    rows, scores = await through_outages(top_k, query, k)
    return {"rows": rows.tolist(), "scores": scores.tolist()}


async def append(body):
    rows = numbers(body["rows"], 2)

    async def appended(old):
        if old is None:
            return await tw.asarray_async(rows)
        require_width(rows, old)
        added = await tw.asarray_async(rows, device=old.device)
        await old.device.session.drain()
        return tw.concat([old, added])

    return {"first": await change(appended) - len(rows)}


async def update(body, place):
    row = numbers(body["row"], 1)

    async def updated(old):
        require_width(row, old)
        await old.device.session.drain()
        new = old.copy()  # a write to `old` would be lost if another worker had just copied it
        new[place] = row
        return new

    await change(updated)
    return {"row": place}


def route(path, method, handle):
    async def endpoint(request):
        headers = {"x-worker": str(os.getpid())}
        try:
            async with asyncio.timeout(DEADLINE_SECONDS):
                reply = await handle(await request.json(), **request.path_params)
            return JSONResponse(reply, headers=headers)
        except (IndexError, KeyError, OverflowError, TypeError, ValueError) as error:
            return JSONResponse({"error": repr(error)}, 400, headers)
        except (TimeoutError, errors.Error) as error:  # a change may still have been made
            return JSONResponse({"error": repr(error)}, 503, headers)

    return Route(path, endpoint, methods=[method])


app = Starlette(
    routes=[
        route("/search", "POST", search),
        route("/rows", "POST", append),
        route("/rows/{place:int}", "PUT", update),
    ]
)
