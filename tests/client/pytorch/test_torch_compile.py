"""`torch.compile`, and publishing a model."""

import pytest
import torch
import transformers
from torch import nn, optim
from torch.utils.checkpoint import checkpoint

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


def with_breaks(model, x):
    y = model(x)[0]
    y = y * 2 if y.sum() > 0 else y * y.max().item()
    y.square().sum().backward()
    return y


def test_graph_breaks_and_the_default_back_end_give_eager_results():
    x, found = torch.randn(3, 2, 4), []
    theirs, ours = twins(nn.LSTM(4, 3))
    for run, model, device in (
        (with_breaks, theirs, "cpu"),
        (torch.compile(with_breaks), ours, DEVICE),
    ):
        found.append([run(model, x.to(device)), [each.grad for each in model.parameters()]])
    close(found[1], found[0])


def test_draws_on_the_cpu_are_never_fixed_in_a_trace():
    def noisy(x):
        return x + torch.randn(3).to(x.device)

    x, compiled = torch.zeros(3, device=DEVICE), torch.compile(noisy, backend=DEVICE)
    with pytest.warns(FallbackWarning, match="draws on the CPU"):
        first = compiled(x)
    assert compiled(x).tolist() != first.tolist()
    with pytest.raises(tw.TraceError, match="draws random numbers on the CPU"):
        tw.publish_function("noisy", noisy, x)


def test_results_that_share_memory_still_do_and_offsets_are_those_of_the_storage():
    def f(x):
        y = x * 2
        return y[:2], y[1:], y[:1].expand(3), x.as_strided((2,), (1,), 1) + 0

    compiled, host = torch.compile(f, backend=DEVICE), torch.arange(9.0)
    for part in slice(9), slice(4, 9):
        ours, theirs = compiled(host.to(DEVICE)[part]), f(host[part])
        for results in ours, theirs:
            results[0].fill_(7)
        close(ours, theirs)
        assert ours[2].stride() == (0,)


def test_compiled_checkpointing_keeps_the_mask_of_dropout():
    def f(x):
        return checkpoint(lambda x: nn.functional.dropout(x) * x, x, use_reentrant=False)

    x = torch.ones(64, device=DEVICE, requires_grad=True)
    y = torch.compile(f, backend=DEVICE)(x)
    assert 0 < y.count_nonzero() < 64
    close(torch.autograd.grad(y.sum(), x)[0], 2 * y)


def test_a_compiled_function_with_a_constant_serves_a_later_session(server):
    compiled = torch.compile(lambda x: x + torch.tensor([1.0, 2], device=DEVICE), backend=DEVICE)
    for _ in range(2):
        with tw.connect(server.address):
            assert compiled(torch.ones(2, device=DEVICE)).tolist() == [2, 3]


class Caching(nn.Module):
    table = None

    def forward(self, x):
        if self.table is None:
            self.table = torch.arange(2.0, device=x.device)
        return x + self.table


def test_publishing_leaves_a_model_that_fills_a_cache_usable():
    model, x = Caching().eval(), torch.ones(2, device=DEVICE)
    tw.publish_function("cached", model, x)
    assert tw.lookup_function("cached")([1, 1]).tolist() == model(x).tolist() == [1, 2]


@pytest.mark.parametrize("kind", ["Bert", "GPT2"])
def test_a_hugging_face_model_is_published(kind):
    sizes = {"vocab_size": 9, "hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = getattr(transformers, f"{kind}Config")(**sizes)
    theirs, ours = twins(transformers.AutoModel.from_config(config).eval())
    tokens = torch.randint(9, (3, 5))
    inputs = [tokens, (tokens > 1).long()][: 2 if kind == "Bert" else 1]
    tw.publish_function("hf", ours, *inputs)
    found = tw.lookup_function("hf")(*(each.numpy() for each in inputs))["last_hidden_state"]
    close(torch.from_numpy(found.numpy()), theirs(*inputs).last_hidden_state)
