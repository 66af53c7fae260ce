"""A function that uses all that its file can hold, and ways to damage such files."""

import hashlib

import numpy as np
import safetensors.numpy

import tensorwire as tw
from tensorwire_api.v1.function_file_pb2 import FunctionFile


def publish_sample(name="sample"):
    """tests/released/function-1.safetensors holds this, as version 1 of the format wrote it."""
    table, turn = tw.arange(6.0).reshape(2, 3), tw.asarray([1j])
    rng, backwards = tw.random.default_rng(0), table[1, ::-1]

    def sample(x, steps):
        y = tw.fori_loop(0, 2, lambda _, y: y * 2, x @ table + backwards)
        return {"y": y + steps[:, None], "turned": x * turn, "noise": rng.random(len(x))}

    tw.publish_function(
        name, sample, np.ones((1, 2)), [1], batched=True, persist=True, replace=True
    )


SAMPLE_ARGUMENTS = {"x": [[1, 2]], "steps": [10]}
SAMPLE_RESULTS = {"y": [[54, 62, 70]], "turned": [[{"re": 0, "im": 1}, {"re": 0, "im": 2}]]}


def rewritten(data, change=None, **metadata):
    """A file with a changed definition, and a checksum to match, as the manual gives it."""
    arrays = safetensors.numpy.load(data)
    if change is not None:
        change(message := FunctionFile.FromString(arrays["definition"].tobytes()))
        arrays["definition"] = np.frombuffer(message.SerializeToString(), np.uint8)
    names = ["definition", *(f"storage.{n}" for n in range(len(arrays) - 1))]
    checksum = hashlib.sha256(b"".join(arrays[name].tobytes() for name in names)).hexdigest()
    usual = {"format": "tensorwire.function", "version": "1", "sha256": checksum}
    return safetensors.numpy.save(arrays, usual | metadata)
