"""Greedy text generation with distilbert/distilgpt2, computed on a tensorwire server.

    python examples/gpt2.py ["a prompt"] [--tokens 20]

Needs huggingface_hub, safetensors and tokenizers. The first run downloads 350 MB of weights. The
server is TENSORWIRE_ADDRESS or else a private one. `Model` takes any array namespace, and
`CompiledModel` runs it under `tw.jit`.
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
        caches = self._new_caches(len(prompt) + count)
        ids, start = self.xp.asarray(prompt), 0
        for _ in range(count):
            end = start + ids.shape[0]
            ids, start = self._predict(ids, caches, slice(start, end)), end
            yield int(ids[0])

    def _new_caches(self, length):
        shape, dtype = (HEADS, length, self.width // HEADS), self.w["wte.weight"].dtype
        return [[self.xp.zeros(shape, dtype=dtype) for _ in "kv"] for _ in range(self.layers)]

    def _predict(self, ids, caches, place):
        """The token that follows `ids`, which stand at the index `place` of the text."""
        xp, table = self.xp, self.w["wte.weight"]
        x = xp.take(table, ids, axis=0) + self.w["wpe.weight"][place, :]
        for layer, cache in enumerate(caches):
            x = x + self._attend(f"h.{layer}.", x, cache, place)
            x = x + self._feed_forward(f"h.{layer}.", x)
        return xp.argmax(self._norm("ln_f", x[-1:, :]) @ table.T, axis=-1)

    def _attend(self, layer, x, cache, place):
        xp, depth = self.xp, self.width // HEADS
        qkv = self._linear(layer + "attn.c_attn", self._norm(layer + "ln_1", x))
        qkv = xp.permute_dims(xp.reshape(qkv, (-1, 3, HEADS, depth)), (1, 2, 0, 3))
        keys, values, visible = self._remember(cache, place, qkv[1, ...], qkv[2, ...])
        scores = qkv[0, ...] @ keys.mT / math.sqrt(depth)
        if visible is not None:
            scores = xp.where(visible, scores, -math.inf)
        scores = xp.exp(scores - xp.max(scores, axis=-1, keepdims=True))
        mixed = scores / xp.sum(scores, axis=-1, keepdims=True) @ values
        merged = xp.reshape(xp.permute_dims(mixed, (1, 0, 2)), (-1, self.width))
        return self._linear(layer + "attn.c_proj", merged)

    def _remember(self, cache, place, key, value):
        """Store new keys and values. Returns those to attend to, and a mask if one is needed."""
        (keys, values), visible = cache, None
        keys[:, place, :], values[:, place, :] = key, value
        if place.stop - place.start > 1:
            places = self.xp.arange(place.stop)
            visible = places[None, :] <= places[place, None]
        return keys[:, : place.stop, :], values[:, : place.stop, :], visible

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


class CompiledModel(Model):
    """Two traces make a text: one for the prompt, and one for every token after it.

    A trace has fixed shapes, so a step cannot slice the caches up to its place. It gets the place
    as a 0-d array, attends to the whole of each cache, and masks what is not yet written.
    """

    def __init__(self, weights):
        super().__init__(tw, weights)
        self._begin, self._advance = tw.jit(self._begin), tw.jit(self._advance)

    def generate(self, prompt, count):
        caches = self._new_caches(len(prompt) + count)
        ids, place = tw.asarray(prompt), tw.asarray(len(prompt))
        for step in range(count):
            ids = self._advance(ids, caches, place) if step else self._begin(ids, caches)
            yield int(ids[0])

    def _begin(self, ids, caches):
        return self._predict(ids, caches, slice(0, ids.shape[0]))

    def _advance(self, ids, caches, place):
        ids = self._predict(ids, caches, place)
        place += 1  # the caller sees this write, as it sees those to the caches
        return ids

    def _remember(self, cache, place, key, value):
        if isinstance(place, slice):
            return super()._remember(cache, place, key, value)
        keys, values = cache
        keys[:, place, :], values[:, place, :] = key[:, 0, :], value[:, 0, :]
        return keys, values, tw.arange(keys.shape[1]) <= place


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
        model = CompiledModel(load_weights())
        if not prompt or not 0 < arguments.tokens <= model.context - len(prompt):
            parser.error(f"give a prompt, and with it at most {model.context} tokens")
        before = session.stats().round_trips
        tokens = list(model.generate(prompt, arguments.tokens))
        print(tokenizer.decode(prompt + tokens))
        print(f"[{len(tokens)} tokens, {session.stats().round_trips - before} round trips]")


if __name__ == "__main__":
    main()
