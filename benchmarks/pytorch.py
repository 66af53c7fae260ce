"""PyTorch on the tensorwire device, against PyTorch in this process.

Each side of each row runs in a fresh process. Peak memory is the resident size: ours is the
sum of the client's and the server's, and on a GPU it is that of the tensors.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import torch

MIB = 2**20


def language_model(device, compiled=False, **choice):
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    model.to(device).train()
    optimizer = torch.optim.AdamW(model.parameters(), 1e-5, **choice)
    tokens = torch.randint(model.config.vocab_size, (8, 128))
    model = torch.compile(model, backend="tensorwire") if compiled else model

    def step():
        batch = tokens.to(device)
        loss = model(batch, labels=batch).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    return step


def resnet50(device):
    import transformers

    model = transformers.ResNetForImageClassification(transformers.ResNetConfig(num_labels=1000))
    optimizer = torch.optim.SGD(model.to(device).parameters(), 0.01, 0.9)
    images, labels = torch.randn(8, 3, 224, 224).to(device), torch.arange(8).to(device)

    def step():
        loss = model(images, labels=labels).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    return step


def generation(device, beams=1):
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").to(device)
    prompt = torch.arange(100, 108)[None].to(device)
    settings = {"min_new_tokens": 32, "max_new_tokens": 32, "num_beams": beams, "pad_token_id": 0}
    return lambda: model.generate(prompt, do_sample=False, **settings).tolist()


def tiny_ops(device):
    x = torch.ones(8, device=device)

    def chain():
        y = x
        for _ in range(10_000):
            y = y + x
        return y.tolist()

    return chain


ROWS = {
    "distilgpt2": language_model,
    "distilgpt2-foreach": lambda device: language_model(device, foreach=True),
    "distilgpt2-compiled": lambda device: language_model(device, device == "tensorwire"),
    "resnet50": resnet50,
    "generate": generation,
    "generate-beams": lambda device: generation(device, 3),
    "tiny-ops": tiny_ops,
}


def peak_of(process):
    status = Path(f"/proc/{process}/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def measure(row, device, rounds):
    """One side, in this process."""
    session, processes = None, ["self"]
    if device == "tensorwire":
        import psutil

        import tensorwire.torch

        session = tensorwire.connect()
        processes += [each.pid for each in psutil.Process().children(recursive=True)]
    work, seconds = ROWS[row](device), []
    for _ in range(2 + rounds):
        before, began = session and session.stats(), time.perf_counter()
        work()
        seconds.append(time.perf_counter() - began)
    found = {"first": seconds[0], "seconds": statistics.median(seconds[2:])}
    if torch.cuda.is_available():
        found["peak"] = torch.get_device_module(device).max_memory_allocated()
    else:
        found["peak"] = sum(map(peak_of, processes))
    if session:
        after = session.stats()
        found |= {"ops": after.ops - before.ops, "waits": after.round_trips - before.round_trips}
    print(json.dumps(found))


def side(row, device, rounds):
    command = [sys.executable, __file__, row, "--side", device, "--rounds", str(rounds)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--side", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := {*options.rows} - {*ROWS}:
        parser.error(f"no such row: {', '.join(unknown)}")
    if options.side:
        return measure(*options.rows, options.side, options.rounds)
    local = "cuda" if torch.cuda.is_available() else "cpu"
    print(f"| work | {local} | ours | time | peak memory | first call | ops | round trips |")
    print("| --- " * 8 + "|")
    for row in options.rows or ROWS:
        theirs, ours = (side(row, device, options.rounds) for device in (local, "tensorwire"))
        cells = [
            *(f"{each['seconds']:.3g} s, {each['peak'] // MIB} MiB" for each in (theirs, ours)),
            *(f"{ours[figure] / theirs[figure]:.2f}x" for figure in ("seconds", "peak", "first")),
        ]
        print("|", " | ".join([row, *cells, str(ours["ops"]), str(ours["waits"])]), "|", flush=True)
    return None


if __name__ == "__main__":
    main()
