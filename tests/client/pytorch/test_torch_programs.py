"""Other people's programs, our examples and the manual's page, and a sample of OpInfo."""

import inspect
import re

import pytest
import torch
import transformers

import finetune_gpt2
import opinfo
import tensorwire.torch
import train_cnn
from support.harness import ROOT
from support.manual import program
from support.torch_models import DEVICE, close, gradients, twins

SMALL = {"vocab_size": 50, "hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
SMALL |= {"num_attention_heads": 4, "num_key_value_heads": 2}


def test_distilgpt2_generates_the_cpus_tokens_greedily_and_with_beams(session):
    tokenizer = transformers.AutoTokenizer.from_pretrained(finetune_gpt2.MODEL)
    model = transformers.AutoModelForCausalLM.from_pretrained(finetune_gpt2.MODEL)
    prompt, found = tokenizer("The meaning of life is", return_tensors="pt"), []
    for device in "cpu", DEVICE:
        found.append(
            [
                model.to(device)
                .generate(**prompt.to(device), max_new_tokens=12, num_beams=beams)
                .tolist()
                for beams in (1, 3)
            ]
        )
    assert found[1] == found[0]
    assert found[0][0] != found[0][1]


@pytest.mark.parametrize("kind", ["Bert", "Llama", "Mixtral"])
def test_another_architecture_has_the_cpus_gradients(kind, session):
    config = getattr(transformers, f"{kind}Config")(**SMALL)
    tokens, found = torch.randint(3, 50, (2, 6)), []
    for model in twins(transformers.AutoModelForCausalLM.from_config(config).eval()):
        x = tokens.to(model.device)
        found.append(gradients(model, model(x, attention_mask=x > 9, labels=x).loss))
    close(found[1], found[0])


def test_a_trainer_chooses_the_device_and_resumes_from_its_checkpoint(session, tmp_path):
    model = transformers.AutoModelForCausalLM.from_config(transformers.LlamaConfig(**SMALL))
    rows = [{"input_ids": x, "labels": x} for x in torch.randint(50, (16, 6))]
    settings = transformers.TrainingArguments(tmp_path, max_steps=4, save_steps=2, report_to=[])
    trainer = transformers.Trainer(model, settings, train_dataset=rows)
    trainer.train()
    trained = {name: x.cpu() for name, x in model.state_dict().items()}
    trainer.train(resume_from_checkpoint=str(tmp_path / "checkpoint-2"))
    assert model.device.type == DEVICE
    close(dict(model.state_dict()), trained, 1e-7)


@pytest.fixture
def run_main(server, monkeypatch, capsys):
    def run(example, *arguments):
        monkeypatch.setenv("TENSORWIRE_ADDRESS", server.address)
        monkeypatch.setattr("sys.argv", [example.__file__, *arguments])
        example.main()
        return capsys.readouterr().out

    return run


def test_the_cnn_learns_the_digits(run_main):
    assert float(re.findall(r"([\d.]+)%", run_main(train_cnn))[-1]) > 95


def test_fine_tuning_lowers_the_loss(run_main):
    said = run_main(finetune_gpt2, "--steps", "4", "--batch", "1")
    first, *_, last = map(float, re.findall(r"loss (.*)", said))
    assert last < first / 2


def test_the_manuals_page_runs(server, monkeypatch, tmp_path):
    monkeypatch.setenv("TENSORWIRE_ADDRESS", server.address)
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(compile(program(ROOT / "docs/pytorch.md"), "pytorch.md", "exec"), names)
    names["session"].close()


ENTRIES = """
    addmm cumsum fft.ihfft2 index_add linalg.det nn.functional.avg_pool3d
    nn.functional.conv_transpose2d nn.functional.interpolate.bicubic nn.functional.nll_loss
    nn.functional.pad.reflect scatter_reduce.amax sort
"""


@pytest.mark.parametrize("name", ENTRIES.split())
def test_an_entry_of_opinfo_passes(name, session):
    (entry,) = (each for each in opinfo.op_db if each.full_name == name)
    for with_grad in False, True:
        assert opinfo.outcome_of(entry, torch.float32, with_grad, session) == ("passed", "")


def test_opinfo_finds_a_kernel_that_is_wrong(session, monkeypatch):
    (entry,) = (each for each in opinfo.op_db if each.full_name == "flip")
    monkeypatch.setattr("tensorwire._ops.main.flip", lambda x, axis: x)
    assert opinfo.outcome_of(entry, torch.float32, False, session)[0] == "wrong"


RELEASED = """
    to_array(tensor,/) to_tensor(x,/) current_device() device(device) device_count() empty_cache()
    get_amp_supported_dtype() get_device_name(device=None) get_rng_state(device=None)
    get_rng_state_all() initial_seed() is_available() is_bf16_supported() is_initialized()
    manual_seed(seed) manual_seed_all(seed) max_memory_allocated(device=None)
    mem_get_info(device=None) memory_allocated(device=None) reset_peak_memory_stats(device=None)
    seed() set_device(device) set_rng_state(new_state,device=None) set_rng_state_all(new_states)
    synchronize(device=None)
"""


def test_the_public_functions_are_those_on_record():
    found = {
        name + re.sub(r": '[^']*'| ->.*| ", "", str(inspect.signature(value)))
        for module in (tensorwire.torch, torch.tensorwire)
        for name, value in vars(module).items()
        if inspect.isfunction(value) and name[0] != "_"
        if module is tensorwire.torch or value.__module__ == module.__name__
    }
    assert found == set(RELEASED.split())
