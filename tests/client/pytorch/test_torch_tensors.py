"""What people do with a device: moving, viewing, saving, seeding and sharing."""

import copy
import io
import pickle

import pytest
import safetensors.torch
import torch
from torch import nn

import tensorwire as tw
from support.torch_models import DEVICE, close, cnn, twins
from tensorwire.torch import FallbackWarning, to_array, to_tensor

pytestmark = pytest.mark.usefixtures("session")
DTYPES = "bool uint8 int8 int16 int32 int64 bfloat16 half float double cfloat cdouble"


@pytest.mark.parametrize("dtype", [getattr(torch, name) for name in DTYPES.split()])
def test_each_dtype_moves_copies_and_is_saved_with_its_views(dtype):
    host = torch.arange(12).reshape(3, 4).to(dtype)
    x, file = host.to(DEVICE), io.BytesIO()
    torch.save([x, x.t()[1:]], file)
    file.seek(0)
    for whole, part in torch.load(file), copy.deepcopy([x, x.t()[1:]]):
        assert (whole.device, whole.dtype, part.stride()) == (x.device, dtype, (1, 4))
        part[0].copy_(part[1])
        assert torch.equal(whole.cpu(), host[:, [0, 2, 2, 3]])
    assert torch.equal(pickle.loads(pickle.dumps(x)).cpu(), host)
    assert torch.equal(x.view(torch.uint8).cpu(), host.view(torch.uint8))


def test_a_model_keeps_its_parameters_objects_and_so_its_ties():
    model = nn.Sequential(nn.Embedding(5, 3), nn.Linear(3, 5, bias=False))
    weight = model[1].weight = model[0].weight
    for device in DEVICE, "tensorwire:1", "cpu":
        model.to(device)
        assert model[0].weight is model[1].weight is weight
        assert weight.device == torch.empty(0, device=device).device


def test_a_lazy_module_moves_before_its_first_call():
    assert nn.LazyLinear(3).to(DEVICE)(torch.ones(1, 2, device=DEVICE)).shape == (1, 3)


def test_copied_bools_are_still_written_in_place_and_shared():
    mask = copy.deepcopy(torch.zeros(3, dtype=torch.bool, device=DEVICE))
    mask[torch.tensor([0])] = True
    to_array(mask)[1] = True
    assert mask.tolist() == [True, True, False]


def test_a_checkpoint_loads_on_either_side(tmp_path):
    theirs, ours = twins(cnn())
    torch.save(ours.state_dict(), tmp_path / "a.pt")
    safetensors.torch.save_file(ours.state_dict(), tmp_path / "a.safetensors")
    for where in "cpu", "tensorwire:1":
        state = torch.load(tmp_path / "a.pt", map_location=where)
        assert {str(each.device) for each in state.values()} == {where}
        close(dict(state), dict(theirs.state_dict()), 0)
    other = cnn().to(DEVICE)
    other.load_state_dict(safetensors.torch.load_file(tmp_path / "a.safetensors"))
    close(other.state_dict(), theirs.state_dict(), 0)


PROGRAMS = [
    "(x.permute(2, 0, 1) * 2).permute(1, 2, 0).view(-1)",
    "x.transpose(0, 2).exp() + x[0, 0, :2]",
    "torch.where(x.mT > 0, x.mT, 0.5)",
    "x[None].contiguous(memory_format=torch.channels_last).relu()",
    "nn.functional.max_pool2d(x[None].to(memory_format=torch.channels_last), 2)",
    "x.mT.clone()",
    "x.mT.double()",
    "x[:, 1:, ::2].add_(x[:, :2, 1::2].clone()) * 0 + x[:, :2, :2].sum()",
    "x.diagonal(0, 1, 2).fill_(3).sum() + x",
    "x[0, :1].expand(3, 4).zero_().sum() + x",
    "x.as_strided((3, 2), (2, 3), 1).mul_(2).sum() + x",
    "x.resize_(5, 6).flatten()[:24]",
    "torch.add(x, 1, out=x.new_empty(0, dtype=torch.double))",
    "torch.view_as_complex(x[..., :2]).conj().imag * 2",
    "x.view(torch.uint8).view(torch.bool).sum() + x",
    "x[1].view(torch.bool).fill_(True).sum() + x[0]",
    "(x > 0).view(torch.uint8).mul_(3)",
    "x.untyped_storage().byteswap(torch.float32) or x.view(torch.int32)",
    "torch._foreach_mul([x.mT], 2)[0]",
    "x.int() / 2",
    "x.half() * 1e5 / 1e5",
    "x.bfloat16() + torch.tensor(1.5, dtype=torch.double)",
    "(x * 9).to(torch.int8) + 300",
    "(x > 0) + 1.5",
    "x.long() * torch.tensor(2, dtype=torch.int8, device=x.device)",
    "x[torch.tensor([1, 0]), :, [0, 3]]",
    "x.index_put_((x > 0,), torch.tensor(7.0))",
    "x.new_tensor([[1, 2]]).repeat(2, 2).tril()",
]


@pytest.mark.parametrize("program", PROGRAMS)
def test_values_dtypes_and_strides_are_pytorchs(program):
    host = torch.randn(2, 3, 4)
    ours, theirs = (
        eval(program, {"torch": torch, "nn": nn, "x": host.to(device, copy=True)})
        for device in (DEVICE, "cpu")
    )
    close(ours, theirs)
    assert ours.stride() == theirs.stride()


MISTAKES = [
    "x + x[:, :2]",
    "x @ x",
    "x @ x.T.double()",
    "x.sum(5)",
    "x.long().mean()",
    "x.long().add_(0.5)",
    "(x > 0) - (x > 0)",
    "x.T.view(-1)",
    "x[:1].expand(3, 4).add_(1)",
    "torch.cat([x, x[:, :2]])",
    "x.topk(9)",
    "x.new_empty(-1)",
    "x.to(torch.uint8).fill_(1000)",
    "nn.functional.conv2d(x[None, None], x.new_ones(1, 2, 1, 1))",
    "nn.functional.layer_norm(x, (3,))",
    "nn.functional.cross_entropy(x, x[0].long())",
    "torch.linalg.inv(x[:, :3] * 0)",
]


@pytest.mark.filterwarnings("ignore::tensorwire.torch.FallbackWarning")
@pytest.mark.parametrize("program", MISTAKES)
def test_a_mistake_gets_pytorchs_own_kind_of_error(program):
    raised = []
    for device in "cpu", DEVICE:
        with (
            tw.implicit_downloads("allow"),
            pytest.raises((RuntimeError, IndexError, ValueError)) as caught,
        ):
            eval(program, {"torch": torch, "nn": nn, "x": torch.ones(3, 4, device=device)})
        raised.append((caught.type, "" if "add_(0.5" in program else str(caught.value)))
    assert raised[1] == raised[0]


def test_devices_do_not_mix_and_none_is_made_up():
    x = torch.ones(2, device="tensorwire:1")
    assert (to_array(x).device.name, (x + torch.tensor(1)).device) == ("cpu:1", x.device)
    for other in torch.ones(2), torch.ones(2, device=DEVICE):
        for mix in torch.add, torch.dot, lambda *pair: torch.cat(pair):
            with pytest.raises(RuntimeError, match="Expected all tensors to be on the same device"):
                mix(x, other)
    with pytest.raises(RuntimeError, match=r"no device tensorwire:3; .* tensorwire:2 \(cpu:2\)"):
        x.to("tensorwire:3")
    with torch.tensorwire.device(2):
        assert torch.ones(1, device=DEVICE).device.index == 2
    assert (torch.tensorwire.current_device(), torch.accelerator.device_count()) == (0, 3)


def test_seeds_and_states_repeat_the_draws():
    def draws(**source):
        x = torch.randn(4, device=DEVICE, **source)
        return x.tolist(), torch.randperm(9, device=DEVICE, **source).tolist()

    torch.manual_seed(1)
    first, state, second = draws(), torch.tensorwire.get_rng_state(), draws()
    torch.manual_seed(1)
    assert draws() == first != second
    assert torch.randn(4, device="tensorwire:1").tolist() != first[0]
    torch.tensorwire.set_rng_state(state)
    own = torch.Generator(DEVICE).manual_seed(5)
    mine = draws(generator=own)
    assert draws(generator=own) != mine == draws(generator=own.manual_seed(5))
    assert draws(generator=copy.deepcopy(own)) == draws(generator=own)
    assert draws() == second
    with pytest.raises(RuntimeError, match="Expected a 'tensorwire' device type for generator"):
        draws(generator=torch.Generator())


DISTRIBUTIONS = [
    "x.uniform_(-1, 3)",
    "x.normal_(2, 3)",
    "x.bernoulli_(0.3)",
    "x.exponential_(2)",
    "x.geometric_(0.4)",
    "x.log_normal_(0, 0.5)",
    "x.cauchy_(1, 2).atan()",
    "x.random_(3, 9)",
    "x.cfloat().normal_().real",
    "torch.bernoulli(x / 4)",
    "torch.normal(x, x * 2)",
    "torch.poisson(x * 3)",
    "torch.binomial(x * 9, x / 3)",
    "torch._standard_gamma(x * 2)",
    "nn.functional.dropout(x, 0.2)",
    "nn.init.trunc_normal_(x, 0, 2, -1, 3)",
    "x.new_tensor([[1, 0, 3, 6], [0, 5, 1, 0]]).multinomial(20_000, True).float()",
    "x.new_tensor([1, 0, 3, 6]).expand(40_000, 4).multinomial(1).float()",
    "x.new_tensor([1, 0, 3, 6]).expand(40_000, 4).multinomial(2)[:, 1].float()",
]


@pytest.mark.parametrize("program", DISTRIBUTIONS)
def test_random_values_have_the_cpus_mean_and_spread(program):
    ours, theirs = (
        eval(program, {"torch": torch, "nn": nn, "x": torch.ones(40_000, device=device)}).cpu()
        for device in (DEVICE, "cpu")
    )
    close(
        torch.stack(torch.std_mean(ours)),
        torch.stack(torch.std_mean(theirs)),
        0.004 + theirs.std() / 400,
    )


def test_tensors_and_arrays_share_memory_both_ways(session):
    x, before = tw.zeros((3, 4), dtype="float32"), session.stats()
    tensor = to_tensor(x.T[1:])
    tensor += 1
    to_array(tensor[0])[...] += 2
    assert session.stats().round_trips == before.round_trips
    assert (x[0].tolist(), tensor[:, 0].tolist()) == ([0, 3, 1, 1], [3, 1, 1])
    with pytest.raises(ValueError, match="no negative strides"):
        to_tensor(x[::-1])
    with pytest.raises(RuntimeError, match="not resizable"):
        tensor.resize_(99)
    with pytest.raises(ValueError, match="the tensor is on cpu"):
        to_array(torch.ones(1))


def test_memory_is_freed_with_the_last_view(session, server):
    before = torch.tensorwire.memory_allocated()
    part = torch.ones(2**20, device=DEVICE)[:1]
    torch.accelerator.synchronize()
    assert torch.accelerator.memory_allocated() - before == 2**22 <= server.memory_used()
    del part
    torch.accelerator.synchronize()
    assert torch.tensorwire.memory_allocated() - before == server.memory_used() == 0


def test_a_missing_op_runs_on_the_cpu_with_one_warning(session):
    x = torch.rand(5, device=DEVICE).requires_grad_()
    with pytest.raises(tw.errors.PreconditionError, match="aten::special_zeta on the CPU"):
        torch.special.zeta(2, x)
    with tw.implicit_downloads("allow"), pytest.warns(FallbackWarning) as told:
        found = [torch.special.zeta(2, x) for _ in range(2)]
    assert [(each.filename, "aten::special_zeta" in str(each.message)) for each in told] == [
        (__file__, True)
    ]
    assert (found[0].device, session.stats().implicit_downloads) == (x.device, 2)
    close(found[1], torch.special.zeta(2, x.cpu()))


def test_no_kernel_hides_a_composite_op_from_autograd():
    from tensorwire._torch.registry import KERNELS

    def has(op, key):
        return torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), key)

    assert [
        op for op in KERNELS if has(op, "CompositeImplicitAutograd") and not has(op, "CPU")
    ] == []
