"""Records the op tests' kernel calls for `tensorwire-server doctor`. Run it after adding an op.

Each op is recorded in a few dtypes only, since a GPU compiles a kernel for each.
"""

import json
import lzma
import sys
import tempfile
from pathlib import Path

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.schema.spec import Scalar, Tensor
from tensorwire_server.doctor import samples
from tensorwire_server.kernels import registry

HERE = Path(__file__).resolve().parent
ALSO_IN_16_BITS = ("add", "astype", "matmul", "mean", "sum", "nn.softmax", "nn.layer_norm")
ALSO_COMPLEX = ("multiply", "matmul", "linspace", "logical_and", "sort", "fft.fft")


def record_into(path):
    """In the server: append a line to the file for each kernel that succeeds."""
    bind = registry.bind

    def recording(call, device):
        bound = bind(call, device)

        def compute(*operands):
            def filled(value):
                if isinstance(value, Scalar):
                    return Scalar(registry.substitute(value, operands))
                if isinstance(value, Tensor):
                    unread = operands[value.slot] is None
                    return np.zeros(value.shape, value.dtype) if unread else operands[value.slot]
                return tuple(map(filled, value)) if isinstance(value, tuple) else value

            given = {name: samples.encode(filled(value)) for name, value in call.arguments.items()}
            found = bound.compute(*operands)
            results = operands[call.write.target.slot] if call.write else found
            results = samples.encode((results,) if call.single else tuple(results))
            with open(path, "a") as file:
                print(json.dumps([call.op.name, given, results]), file=file)
            return found

        return registry.Bound(compute, bound.scratch)

    registry.bind = recording


def main():
    """Run the samples on a recording server, and write the file."""
    sys.path.insert(0, str(HERE.parent / "tests"))
    import tensorwire as tw
    from support.harness import Server
    from support.op_samples import SAMPLES
    from support.oracles import compare

    with tempfile.NamedTemporaryFile("r") as file:
        prelude = f"import runpy; runpy.run_path({__file__!r})['record_into']({file.name!r})"
        server = Server("--no-fusion", prelude=prelude)
        try:
            with tw.connect(server.address):
                for name, entry in SAMPLES.items():
                    wanted = [dtypes.float32, *[dtypes.int32] * ("." not in name)]
                    wanted += dtypes.HALF * (name in ALSO_IN_16_BITS)
                    wanted += [dtypes.complex64] * (name in ALSO_COMPLEX)
                    compare(name, [t for t in wanted if t in entry.dtypes] or entry.dtypes[:1])
        finally:
            server.stop()
        lines = sorted(set(file))
    samples.FILE.write_bytes(lzma.compress("".join(lines).encode()))
    print(f"{len(lines)} samples, {samples.FILE.stat().st_size} bytes")


if __name__ == "__main__":
    main()
