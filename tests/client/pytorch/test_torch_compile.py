"""`torch.compile`, and publishing a model."""

import pytest
import torch
from torch import nn, optim

import tensorwire as tw
from support.torch_models import DEVICE, MODELS, close, cnn, mlp, step, twins
from tensorwire.torch import FallbackWarning

pytestmark = pytest.mark.usefixtures("session")


@pytest.fixture(autouse=True)
def _forget_graphs():
    yield
    torch.compiler.reset()


@pytest.mark.parametrize("name", ["cnn", "transformer"])
def test_a_compiled_model_trains_as_on_the_cpu_in_few_ops(name, session):
    make, inputs = MODELS[name]
    (theirs, ours), x, labels, losses = twins(make()), inputs(), torch.randint(0, 4, (8,)), []
    for model in theirs, torch.compile(ours, backend=DEVICE):
        optimizer = optim.SGD(model.parameters(), 0.05)
        losses.append([step(model, optimizer, x, labels) for _ in range(3)])
    assert losses[1] == pytest.approx(losses[0], rel=1e-4)
    close(ours.state_dict(), theirs.state_dict())
    before = session.stats().ops
    model(x.to(DEVICE))
    assert session.stats().ops - before < 20


def test_compiled_dropout_draws_anew_and_follows_the_seed():
    drop = torch.compile(lambda x: nn.functional.dropout(x) * 3, backend=DEVICE)
    x, found = torch.ones(64, device=DEVICE, requires_grad=True), []
    for _ in range(2):
        torch.manual_seed(1)
        found += drop(x), drop(x)
    assert found[0].tolist() == found[2].tolist() != found[1].tolist()
    assert torch.autograd.grad(found[1].sum(), x)[0].tolist() == found[1].tolist()


def test_shapes_numbers_and_views_may_change_between_calls():
    def f(x, scale):
        x.mul_(scale)
        return x.t()[1:], (x.t() * len(x)).softmax(0)

    compiled = torch.compile(f, backend=DEVICE)
    for rows, scale in (3, 2.0), (4, 0.5), (5, 3.0), (5, 4.0):
        host = torch.randn(rows + 1, 4)
        x = host.to(DEVICE)
        close([compiled(x[1:], scale), x], [f(host[1:], scale), host])


def test_a_graph_that_cannot_be_traced_runs_op_by_op():
    compiled = torch.compile(lambda x: torch.special.airy_ai(x + 1), backend=DEVICE)
    with tw.implicit_downloads("allow"), pytest.warns(FallbackWarning) as told:
        found = compiled(torch.ones(2, device=DEVICE))
    assert any("runs op by op" in str(each.message) for each in told)
    close(found, torch.special.airy_ai(torch.full((2,), 2.0)))


def test_a_compiled_model_is_published_and_outlives_its_session(server):
    (theirs, ours), x = twins(cnn().eval()), torch.randn(5, 3, 12, 12)
    tw.publish_function("net", torch.compile(ours, backend=DEVICE), x[:1].to(DEVICE), batched=True)
    del ours
    with tw.connect(server.address):
        close(torch.from_numpy(tw.lookup_function("net")(input=x.numpy()).numpy()), theirs(x))


def test_a_model_in_training_mode_is_not_published():
    with pytest.raises(tw.errors.InvalidValueError, match=r"call its eval\(\) first"):
        tw.publish_function("net", mlp().to(DEVICE), torch.ones(1, 6))
