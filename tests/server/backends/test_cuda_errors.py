"""CuPy's own exception classes, which need no GPU to be made, become typed errors."""

import pytest

from tensorwire import errors

cupy = pytest.importorskip("cupy")


@pytest.mark.parametrize(
    ("status", "kind", "name"),
    [
        (1, errors.FrameworkError, "cudaErrorInvalidValue"),
        (700, errors.DeviceLostError, "cudaErrorIllegalAddress"),
    ],
)
def test_a_cuda_error_has_its_library_number_and_name(status, kind, name):
    from tensorwire_server.backends import cuda

    error = cuda.explain(cupy.cuda.runtime.CUDARuntimeError(status))
    assert type(error) is kind
    assert error.metadata == {"library": "CUDA", "status": str(status), "status_name": name}
