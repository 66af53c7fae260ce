"""Every function of the drop-in, against NumPy. `support/numpy_samples` has the samples."""

import contextlib

import pytest

from support import numpy_samples
from support.comparing import NotApplicableError, applies, check

SAMPLES = numpy_samples.load()


def assert_all_agree(name, forms):
    failures = []
    for form in (each for each in forms if applies(name, each)):
        for sample in (each for each in SAMPLES[name] if form in each.forms):
            try:
                with contextlib.suppress(NotApplicableError):
                    check(name, sample, form)
            except Exception as error:  # noqa: BLE001 - all are reported together
                said = " ".join(str(error).split())[:400]
                failures.append(f"{form}: {sample.text}: {type(error).__name__}: {said}")
    assert not failures, "\n".join([f"{len(failures)} samples of {name} differ", *failures[:25]])


@pytest.mark.parametrize("name", SAMPLES)
def test_the_drop_in_agrees_with_numpy(session, name):
    assert_all_agree(name, ["drop-in"])


@pytest.mark.slow
@pytest.mark.parametrize("name", SAMPLES)
def test_numpys_own_function_and_the_method_agree_too(session, name):
    assert_all_agree(name, ["numpy", "method"])


@pytest.mark.slow
@pytest.mark.cuda
@pytest.mark.parametrize("name", SAMPLES)
def test_the_drop_in_agrees_on_cuda(session, name):
    assert_all_agree(name, ["drop-in"])
