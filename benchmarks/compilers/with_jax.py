"""The programs under `jax.jit`: loops are `lax`'s, and an array that is replaced is donated."""

import copy
import functools
import os

import jax
import jax.numpy as jnp
from jax import lax

import programs

# JAX reads this when it first uses a GPU, and would else take most of the memory from the others.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
jax.config.update("jax_enable_x64", True)  # or float64 work would be done in float32
jax.config.update("jax_default_matmul_precision", "highest")  # or a GPU would round to TF32

wait = jax.block_until_ready


def upload(host):
    return wait(jnp.array(host))


gelu = jax.jit(functools.partial(programs.gelu, jnp))
softmax = jax.jit(functools.partial(programs.softmax, jnp))
gravity = jax.jit(functools.partial(programs.gravity, jnp))


@functools.partial(jax.jit, static_argnums=1, donate_argnums=0)
def cool(u, steps):
    def step(_, u):
        return u + 0.2 * jnp.pad(programs.heat.laplacian(u), 1)

    return lax.fori_loop(0, steps, step, u)


@jax.jit
def solve(source):
    n = len(source)

    def unfinished(state):
        *_, error, iterations = state
        return (error >= (programs.TOLERANCE * n) ** 2) & (iterations < 10 * n)

    def iterate(state):
        x, residual, direction, before, iterations = state
        pushed = -programs.heat.laplacian(jnp.pad(direction, 1))
        step = before / jnp.sum(direction * pushed)
        x, residual = x + step * direction, residual - step * pushed
        error = jnp.sum(residual * residual)
        return x, residual, residual + error / before * direction, error, iterations + 1

    start = jnp.zeros_like(source), source, source, jnp.sum(source * source), 0
    return lax.while_loop(unfinished, iterate, start)[0]


class LanguageModel(programs.gpt2.Model):
    """As `gpt2.CompiledModel`, but a step returns its caches, since it cannot write to them."""

    def __init__(self, weights):
        super().__init__(jnp, weights)
        self._step = jax.jit(self._step, donate_argnums=2)

    def generate(self, prompt, count):
        caches = self._new_caches(len(prompt) + count)
        ids, start = jnp.asarray(prompt), upload(0)
        for _ in range(count):
            ids, caches, start = self._step(self.w, ids, caches, start)
            yield ids.item()

    def _step(self, weights, ids, caches, start):
        model = copy.copy(self)
        model.w = weights  # as arguments, or XLA would compile them in as constants
        places = start + jnp.arange(len(ids))
        return model._predict(ids, caches, places), caches, start + len(ids)

    def _remember(self, cache, places, *new):
        for which, rows in enumerate(new):
            cache[which] = lax.dynamic_update_slice_in_dim(cache[which], rows, places[0], axis=1)
        return *cache, jnp.arange(cache[0].shape[1]) <= places[:, None]
