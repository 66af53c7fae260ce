"""Fine-tune distilgpt2 with PyTorch, on the server's device.

    python examples/finetune_gpt2.py [FILE] [--steps 20]

It learns from a text file, or else from a few sentences, and continues a prompt before and after.
It needs `transformers` and the extra `torch`. With no TENSORWIRE_ADDRESS it starts a server.
"""

import argparse
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import tensorwire.torch

MODEL = "distilbert/distilgpt2"
TEXT = (
    "The lighthouse keeper counts the ships at dawn. She writes each name in a green book. "
    "When the fog comes in, she rings the bell and waits for an answer. "
) * 8


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", nargs="?", type=Path, help="UTF-8 text to learn from")
    parser.add_argument("--prompt", default="The lighthouse keeper")
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--batch", type=int, default=4)
    parser.add_argument("--length", type=int, default=32, help="tokens of one sample")
    options = parser.parse_args()
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    text = options.file.read_text(encoding="utf-8-sig") if options.file else TEXT
    tokens = torch.tensor(tokenizer(text, verbose=False).input_ids)
    if len(tokens) < options.length:
        parser.error(f"the text has {len(tokens)} tokens, which is less than --length")
    samples = tokens.unfold(0, options.length, 1)

    with tensorwire.connect():
        torch.manual_seed(0)
        model = AutoModelForCausalLM.from_pretrained(MODEL).to("tensorwire")
        prompt = tokenizer(options.prompt, return_tensors="pt").to("tensorwire")

        def continued():
            written = model.eval().generate(
                **prompt, max_new_tokens=12, do_sample=False, pad_token_id=tokenizer.eos_token_id
            )
            return tokenizer.decode(written[0])

        print(f"before: {continued()!r}")
        optimizer = torch.optim.AdamW(model.train().parameters(), lr=2e-4)
        for step in range(1, options.steps + 1):
            batch = samples[torch.randint(len(samples), (options.batch,))].to("tensorwire")
            loss = model(batch, labels=batch).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            print(f"step {step}: loss {loss.item():.3f}")  # the step's one round trip
        print(f"after: {continued()!r}")


if __name__ == "__main__":
    main()
