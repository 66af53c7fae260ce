"""An op's failure goes wherever its effects would have been."""

import pytest

import tensorwire as tw
from support.harness import cpus


def test_a_write_through_a_sync_that_failed_is_not_lost_in_silence(start_server):
    with tw.connect(start_server("--quota", "1MiB", *cpus(2)).address):
        x = tw.zeros(100_000)
        y = x.sync("cpu:1")
        for target in y, y[:2]:
            assert float(x[0]) == 0
            target[0] = 1
            with pytest.raises(tw.errors.AllocationError, match=r"^sync: .*quota"):
                float(x[0])
            x.clear_error()
        assert float(x[0]) == 0
