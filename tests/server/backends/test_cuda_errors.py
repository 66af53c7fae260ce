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


def test_an_error_of_nvmath_is_a_framework_error():
    cufft = pytest.importorskip("nvmath.bindings.cufft", reason="it comes with CuPy for CUDA 12")
    from tensorwire_server.backends import cuda

    error = cuda.explain(cufft.cuFFTError(2))
    assert type(error) is errors.FrameworkError
    assert error.metadata == {
        "library": "cuFFT",
        "status": "2",
        "status_name": "CUFFT_ALLOC_FAILED",
    }
