"""Greedy text generation with distilbert/distilgpt2, computed on a tensorwire server.

    python examples/gpt2.py ["a prompt"] [--tokens 20]

Needs huggingface_hub, safetensors and tokenizers. The first run downloads 350 MB of weights. The
server is TENSORWIRE_ADDRESS or else a private one. `Model` takes any array namespace.
"""

import argparse
import math

from safetensors.numpy import load_file

import tensorwire as tw

REPOSITORY = "distilbert/distilgpt2"
PROMPT = "The meaning of life is"
HEADS = 12


def download(name):
    from huggingface_hub import hf_hub_download  # here, so that `Model` can be used without it

    return hf_hub_download(REPOSITORY, name)


def load_weights():
    stored = load_file(download("model.safetensors"))
    masks = ".attn.bias"
    return {k.removeprefix("transformer."): v for k, v in stored.items() if not k.endswith(masks)}


def load_tokenizer():
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(download("tokenizer.json"))
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer  # from version 1


class Model:
    def __init__(self, xp, weights):
        self.xp = xp
        self.w = {name: xp.asarray(value) for name, value in weights.items()}
        self.layers = sum(name.endswith("ln_1.weight") for name in weights)
        self.context, self.width = weights["wpe.weight"].shape

    def generate(self, prompt, count):
        """Yield `count` token ids. Each feeds the next step on the server, and costs one read."""
        xp, table = self.xp, self.w["wte.weight"]
        shape = HEADS, len(prompt) + count, self.width // HEADS
        caches = [[xp.zeros(shape, dtype=table.dtype) for _ in "kv"] for _ in range(self.layers)]
        ids, start = xp.asarray(prompt), 0
        for _ in range(count):
            end = start + ids.shape[0]
            x = xp.take(table, ids, axis=0) + self.w["wpe.weight"][start:end, :]
            for layer, cache in enumerate(caches):
                x = x + self._attend(f"h.{layer}.", x, cache, start, end)
                x = x + self._feed_forward(f"h.{layer}.", x)
            ids, start = xp.argmax(self._norm("ln_f", x[-1:, :]) @ table.T, axis=-1), end
            yield int(ids[0])

    def _attend(self, layer, x, cache, start, end):
        xp, (keys, values), depth = self.xp, cache, self.width // HEADS
        qkv = self._linear(layer + "attn.c_attn", self._norm(layer + "ln_1", x))
        qkv = xp.permute_dims(xp.reshape(qkv, (-1, 3, HEADS, depth)), (1, 2, 0, 3))
        keys[:, start:end, :], values[:, start:end, :] = qkv[1, ...], qkv[2, ...]
        scores = qkv[0, ...] @ keys[:, :end, :].mT / math.sqrt(depth)
        if end - start > 1:
            places = xp.arange(end)
            scores = xp.where(places[None, :] <= places[start:, None], scores, -math.inf)
        scores = xp.exp(scores - xp.max(scores, axis=-1, keepdims=True))
        mixed = scores / xp.sum(scores, axis=-1, keepdims=True) @ values[:, :end, :]
        merged = xp.reshape(xp.permute_dims(mixed, (1, 0, 2)), (-1, self.width))
        return self._linear(layer + "attn.c_proj", merged)

    def _feed_forward(self, layer, x):
        hidden = self._linear(layer + "mlp.c_fc", self._norm(layer + "ln_2", x))
        return self._linear(layer + "mlp.c_proj", gelu(self.xp, hidden))

    def _norm(self, name, x):
        xp = self.xp
        x = x - xp.mean(x, axis=-1, keepdims=True)
        x = x / xp.sqrt(xp.mean(x * x, axis=-1, keepdims=True) + 1e-5)
        return x * self.w[name + ".weight"] + self.w[name + ".bias"]

    def _linear(self, name, x):
        return x @ self.w[name + ".weight"] + self.w[name + ".bias"]


def gelu(xp, x):
    return 0.5 * x * (1 + xp.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


def main():
    parser = argparse.ArgumentParser(description="Generate text with distilgpt2.")
    parser.add_argument("prompt", nargs="?", default=PROMPT)
    parser.add_argument("--tokens", type=int, default=20)
    arguments = parser.parse_args()
    tokenizer = load_tokenizer()
    prompt = [int(id_) for id_ in tokenizer.encode(arguments.prompt).ids]
    with tw.connect() as session:
        model = Model(tw, load_weights())
        if not prompt or not 0 < arguments.tokens <= model.context - len(prompt):
            parser.error(f"give a prompt, and with it at most {model.context} tokens")
        before = session.stats().round_trips
        tokens = list(model.generate(prompt, arguments.tokens))
        print(tokenizer.decode(prompt + tokens))
        print(f"[{len(tokens)} tokens, {session.stats().round_trips - before} round trips]")


if __name__ == "__main__":
    main()
