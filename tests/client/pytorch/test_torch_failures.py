"""Whatever goes wrong is a Python exception, and the program can go on."""

import psutil
import pytest
import torch
from torch import nn, optim

import tensorwire as tw
from support.harness import run_python
from support.torch_models import DEVICE, close, mlp, step, twins

TRAINING = """
import os, random, signal, sys, threading, time, psutil, torch, tensorwire as tw, tensorwire.torch
from torch import nn
model = nn.Sequential(nn.Linear(64, 256), nn.ReLU(inplace=True), nn.Dropout(), nn.Linear(256, 4))
optimizer = torch.optim.AdamW(model.to("tensorwire").parameters(), 1e-4)
def step():
    optimizer.zero_grad()
    x, labels = torch.randn(64, 64).to("tensorwire"), torch.randint(4, (64,), device="tensorwire")
    loss = torch.nn.functional.cross_entropy(model(x), labels)
    loss.backward()
    optimizer.step()
    return loss.item()
step()
"""


def train(server, code, *arguments):
    done = run_python(TRAINING + code, *arguments, timeout=300, TENSORWIRE_ADDRESS=server.address)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_an_exception_in_a_backward_hook_reaches_the_caller(session):
    x = torch.ones(3, device=DEVICE, requires_grad=True)
    y = x * 2
    y.register_hook(lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        y.sum().backward()
    (x * 3).sum().backward()
    assert x.grad.tolist() == [3, 3, 3]


def test_ctrl_c_at_200_random_moments_is_always_a_keyboard_interrupt(server):
    code = """
random.seed(0)
signal.signal(signal.SIGALRM, signal.default_int_handler)
caught = 0
for _ in range(200):
    try:
        signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-4, 8e-3))
        for _ in range(500):
            step()
    except KeyboardInterrupt:
        caught += 1
        torch.set_grad_enabled(True)  # which an interrupted optimizer can leave off, on any device
print(caught, 0 < step() < 9)
"""
    assert train(server, code) == ["200", "True"]


def test_1000_steps_leave_both_processes_memory_flat(start_server):
    server = start_server()
    code = """
processes = psutil.Process(), psutil.Process(int(sys.argv[1]))
def sizes():
    held = tw.asarray(0).device.session.devices()[0].memory_used
    return held, *(each.memory_info().rss for each in processes)
for _ in range(200):
    step()
before = sizes()
for _ in range(1000):
    step()
print(*(after - first for after, first in zip(sizes(), before)))
"""
    on_device, *resident = map(int, train(server, code, server.process.pid))
    assert on_device == 0
    assert max(resident) < 4 * 2**20


def test_ever_new_batch_sizes_leave_the_servers_memory_flat(start_server):
    server, sizes = start_server(), []
    with tw.connect(server.address):
        model = mlp().to(DEVICE)
        optimizer = optim.SGD(model.parameters())
        for count in range(600):
            rows = 20 + count % 100  # more sizes than a function keeps traces for
            step(model, optimizer, torch.randn(rows, 6), torch.randint(4, (rows,)))
            sizes.append(psutil.Process(server.process.pid).memory_info().rss)
    assert sizes[-1] - sizes[300] < 8 * 2**20


def test_a_lost_server_is_an_exception_in_forward_and_in_backward(start_server):
    server = start_server()
    code = """
tw.connect(timeout=1)
x = torch.ones(3, device="tensorwire", requires_grad=True)
y = x * 2
y.register_hook(lambda grad: os.kill(int(sys.argv[1]), signal.SIGKILL) or grad.cpu() and None)
for work in y.sum().backward, lambda: (x + 1).tolist():
    try:
        work()
    except tw.errors.Error:
        print("raised")
os._exit(sys.stdout.flush() or 0)
"""
    assert train(server, code, server.process.pid) == ["raised", "raised"]


def test_running_out_of_memory_is_raised_at_the_op(start_server):
    with tw.connect(start_server("--memory-limit", "64MiB").address):
        kept = []
        with pytest.raises(torch.OutOfMemoryError, match="tensorwire out of memory"):
            kept.extend(torch.ones(2**22, device=DEVICE) for _ in range(9))
        assert 2 <= len(kept) <= 4
        del kept[1:]
        assert (kept[0] * 2).sum().item() == 2**23
        with pytest.raises(torch.OutOfMemoryError):
            torch.empty(2**60, device=DEVICE)


def test_training_goes_on_after_a_step_that_did_not_fit(start_server):
    with tw.connect(start_server("--quota", "8MiB").address):
        models, labels = twins(mlp()), torch.randint(0, 4, (60_000,))
        x, optimizers = (
            torch.randn(60_000, 6),
            [optim.SGD(m.parameters(), 0.1, 0.9) for m in models],
        )
        for size in 8, 60_000, 8:
            if size > 8:
                with pytest.raises(torch.OutOfMemoryError):
                    step(models[1], optimizers[1], x, labels)
                continue
            for each in zip(models, optimizers, strict=True):
                step(*each, x[:8], labels[:8])
        close(models[1].state_dict(), models[0].state_dict())


def test_a_bad_label_names_its_line_and_leaves_the_weights_as_they_were(session):
    theirs, ours = twins(mlp())
    optimizer = optim.AdamW(ours.parameters())
    with pytest.raises(IndexError, match=r"index 4 is out of range .*torch_models.py:\d+\)"):
        step(ours, optimizer, torch.randn(2, 6), torch.tensor([1, 4]))
    close(ours.state_dict(), theirs.state_dict(), 0)
    assert step(ours, optimizer, torch.randn(2, 6), torch.tensor([1, 3])) > 0


@pytest.mark.parametrize(
    ("work", "kind"),
    [
        (lambda x, minus: x.gather(0, minus), IndexError),
        (lambda x, minus: nn.functional.embedding(minus, x[:, None]), IndexError),
        (lambda x, minus: (x * minus).multinomial(1), ValueError),
        (lambda x, minus: (x * minus).bernoulli(), ValueError),
        (lambda x, minus: torch.normal(x, x * minus), ValueError),
        (lambda x, minus: nn.functional.binary_cross_entropy(x * 1.5, x), ValueError),
    ],
)
def test_a_value_that_pytorch_refuses_is_an_error_when_the_result_is_read(work, kind, session):
    result = work(torch.ones(3, device=DEVICE), torch.tensor([-1], device=DEVICE))
    with pytest.raises(kind):
        result.cpu()


def test_an_unsupported_pytorch_is_refused_at_import():
    done = run_python("import torch; torch.__version__ = '2.9.1'; import tensorwire.torch")
    assert (
        "ImportError: tensorwire.torch supports PyTorch 2.11 to 2.14, and this is 2.9.1"
        in done.stderr
    )
