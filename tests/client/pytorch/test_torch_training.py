"""Models train as they do on the CPU."""

import functools

import pytest
import torch
from torch import nn, optim
from torch.nn import functional
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader, TensorDataset

from support.torch_models import DEVICE, MODELS, close, gradients, mlp, step, twins

pytestmark = pytest.mark.usefixtures("session")


@pytest.mark.parametrize("name", MODELS)
def test_a_model_has_the_cpus_losses_at_one_round_trip_a_step(name, session):
    make, inputs = MODELS[name]
    # A deep network amplifies rounding: by step 20, the CPU's own float32 is 3% from its float64.
    dtype = torch.float64 if name == "resnet18" else torch.float32
    batches = [(inputs(), torch.randint(0, 4, (8,))) for _ in range(20)]
    losses, trips = [], []
    for model in twins(make().to(dtype)):
        optimizer = optim.SGD(model.parameters(), 0.002 if name == "resnet18" else 0.05, 0.9)
        losses.append([])
        for x, labels in batches:
            before = session.stats().round_trips
            losses[-1].append(
                step(model, optimizer, x.to(dtype) if x.dtype.is_floating_point else x, labels)
            )
            trips.append(session.stats().round_trips - before)
    assert losses[1] == pytest.approx(losses[0], rel=1e-4)
    assert trips[22:] == [1] * 18


@pytest.mark.parametrize("name", ["cnn", "lstm", "transformer"])
@pytest.mark.cuda
def test_the_cuda_back_end_gives_the_same_losses(name):
    make, inputs = MODELS[name]
    x, labels = inputs(), torch.randint(0, 4, (8,))
    losses = [
        [step(model, optimizer, x, labels) for _ in range(2)]
        for model in twins(make())
        for optimizer in [optim.AdamW(model.parameters(), eps=1e-4)]
    ]
    assert losses[1] == pytest.approx(losses[0], rel=1e-4)


OPTIMIZERS = {
    "AdamW": optim.AdamW,
    "Adam": functools.partial(optim.Adam, weight_decay=0.1, amsgrad=True, maximize=True),
    "AdamW by foreach": functools.partial(optim.AdamW, foreach=True),
    "AdamW one by one": functools.partial(optim.AdamW, foreach=False),
    "fused AdamW": functools.partial(optim.AdamW, fused=True),
    "fused SGD": functools.partial(optim.SGD, momentum=0.9, dampening=0.1, fused=True),
    "SGD by foreach": functools.partial(optim.SGD, momentum=0.9, weight_decay=0.1, foreach=True),
    "Nesterov": functools.partial(optim.SGD, momentum=0.9, nesterov=True, weight_decay=0.1),
    **{name: getattr(optim, name) for name in ("Adadelta", "Adagrad", "Adamax", "NAdam", "RAdam")},
    **{name: getattr(optim, name) for name in ("Adafactor", "ASGD", "RMSprop", "Rprop")},
}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_an_optimizer_with_a_schedule_gives_the_cpus_weights(name):
    x, labels, models = torch.randn(8, 6), torch.randint(0, 4, (8,)), twins(mlp())
    for model in models:
        optimizer = OPTIMIZERS[name](model.parameters(), lr=0.01)
        schedule = optim.lr_scheduler.CosineAnnealingLR(optimizer, 5)
        for _ in range(4):
            step(model, optimizer, x, labels)
            schedule.step()
    close(models[1].state_dict(), models[0].state_dict())


def test_a_step_of_adamw_takes_the_same_few_ops_for_any_number_of_tensors(session):
    counts = []
    for count in 2, 40:
        weights = [torch.ones(3, device=DEVICE, requires_grad=True) for _ in range(count)]
        optimizer = optim.AdamW(weights)
        sum(each.sum() for each in weights).backward()
        for _ in range(2):
            before = session.stats().ops
            optimizer.step()
        counts.append(session.stats().ops - before)
    assert counts[0] == counts[1] <= 20


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_repeats_the_masks_of_dropout(reentrant):
    model = nn.Sequential(nn.Linear(6, 32), nn.Dropout(0.5), nn.Linear(32, 2)).to(DEVICE)
    x, found = torch.randn(8, 6, device=DEVICE, requires_grad=True), []
    for run in model, functools.partial(checkpoint, model, use_reentrant=reentrant), model:
        torch.manual_seed(len(found) // 2)
        found.append(gradients(model, run(x).square().sum()))
    close(found[1], found[0])
    assert not torch.allclose(found[2][0], found[0][0])


def test_clipping_gives_the_cpus_gradients_with_no_wait(session):
    x, models = torch.randn(8, 6), twins(mlp())
    for model, device in zip(models, ("cpu", DEVICE), strict=True):
        model(x.to(device)).square().sum().backward()
        before = session.stats().round_trips
        nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        nn.utils.clip_grad_value_(model.parameters(), 0.05)
        assert session.stats().round_trips == before
    close(*([each.grad for each in model.parameters()] for model in models))


@pytest.mark.parametrize("name", ["mlp", "cnn", "lstm", "transformer"])
def test_autocast_computes_in_bfloat16_and_keeps_float32_gradients(name):
    make, inputs = MODELS[name]
    (theirs, ours), x, labels = twins(make()), inputs(), torch.randint(0, 4, (8,))
    expected = functional.cross_entropy(theirs(x), labels)
    with torch.autocast(DEVICE, torch.bfloat16):
        logits = ours(x.to(DEVICE))
        loss = functional.cross_entropy(logits, labels.to(DEVICE))
    assert (logits.dtype, loss.dtype) == (torch.bfloat16, torch.float32)
    close(loss, expected, 0.002)
    close(gradients(ours, loss), gradients(theirs, expected), 0.03)


@pytest.mark.parametrize("fused", [False, True])
def test_a_grad_scaler_skips_the_step_that_overflows(fused):
    weight = torch.ones(3, device=DEVICE, requires_grad=True)
    optimizer, scaler = optim.SGD([weight], 0.5, fused=fused), torch.GradScaler(DEVICE, 4.0)
    for slope in 1.0, float("inf"), 2.0:
        optimizer.zero_grad()
        scaler.scale((weight * slope).sum()).backward()
        scaler.step(optimizer)
        scaler.update()
    assert (weight.tolist(), scaler.get_scale()) == ([-0.5] * 3, 2.0)


def test_a_loader_with_workers_and_pinned_memory_feeds_the_device():
    rows, total = torch.arange(24.0).reshape(12, 2), torch.zeros(2, device=DEVICE)
    loader = DataLoader(TensorDataset(rows), 4, shuffle=True, num_workers=2, pin_memory=True)
    for (batch,) in loader:
        total += batch.to(DEVICE, non_blocking=True).sum(0)
    assert total.to("cpu", non_blocking=True).tolist() == rows.sum(0).tolist()


def test_gradients_cross_between_devices():
    theirs, ours = twins(mlp())
    ours[3].to("tensorwire:2")
    x = torch.randn(8, 6)
    y = ours[3](ours[:3](x.to(DEVICE)).to("tensorwire:2"))
    close(gradients(ours, y.cpu().square().sum()), gradients(theirs, theirs(x).square().sum()))
    assert [each.grad.device.index for each in ours.parameters()] == [0, 0, 0, 0, 2, 2]


def test_second_derivatives_and_torch_func_agree_with_the_cpu():
    x, labels, found = torch.randn(8, 6), torch.randint(0, 4, (8,)), []
    for model, device in zip(twins(mlp()), ("cpu", DEVICE), strict=True):

        def loss(x, labels, model=model):
            return functional.cross_entropy(model(x), labels)

        given = x.to(device, copy=True).requires_grad_(), labels.to(device)
        (slope,) = torch.autograd.grad(loss(*given), given[0], create_graph=True)
        by_row = torch.func.vmap(torch.func.grad(loss))(*(each[:, None] for each in given))
        found.append([gradients(model, slope.square().sum()), by_row])
    close(found[1], found[0])


@pytest.mark.parametrize("norm_first", [False, True])
def test_the_fast_paths_of_transformer_layers_give_the_cpus_results(norm_first):
    layer = nn.TransformerEncoderLayer(16, 4, 32, batch_first=True, norm_first=norm_first)
    x, hidden, found = torch.randn(3, 5, 16), torch.arange(5) > torch.tensor([[4], [2], [3]]), []
    encoders = twins(nn.TransformerEncoder(layer, 2, enable_nested_tensor=not norm_first).eval())
    for model, device in zip(encoders, ("cpu", DEVICE), strict=True):
        y, mask = x.to(device), hidden.to(device)
        later = torch.ones(5, 5, dtype=torch.bool, device=device).triu(1)
        with torch.inference_mode():
            attended = model.layers[0].self_attn(y, y, y, key_padding_mask=mask)
            found.append([model(y, src_key_padding_mask=mask)[~mask], model(y, later), attended])
    close(found[1], found[0])


def test_packed_sequences_train():
    x, found = torch.randn(5, 3, 4), []
    for model, device in zip(twins(nn.LSTM(4, 6, proj_size=2)), ("cpu", DEVICE), strict=True):
        packed = nn.utils.rnn.pack_padded_sequence(x.to(device), [2, 5, 3], enforce_sorted=False)
        y, _ = nn.utils.rnn.pad_packed_sequence(model(packed)[0])
        found.append([y, gradients(model, y.square().sum())])
    close(found[1], found[0])
