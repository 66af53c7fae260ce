"""These tests need PyTorch, so `make test` leaves them to `make test-torch`."""

import pytest
import torch

import tensorwire as tw
import tensorwire.torch


@pytest.fixture
def session(server):
    """In its tests, an op that falls back to the CPU is an error."""
    torch.manual_seed(0)
    with tw.connect(server.address) as session, tw.implicit_downloads("raise"):
        yield session
