"""JAX programs that repeat work which XLA keeps, each with a twin that is mended at the source.

Each function lowers one program, or its twin if `mended`. The two take and return the same values.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, Protocol

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.stages import Lowered

BATCH, TOKENS, VOCABULARY, CLASSES = 32, 24, 100, 10

Tree = Any


class Model(Protocol):
    def __call__(self, mended: bool, width: int = ...) -> Lowered: ...


def equinox_step(mended: bool, width: int = 384) -> Lowered:
    """A GRU classifies sentences. After the gradient, it runs again for the accuracy."""
    import equinox as eqx  # type: ignore[import-not-found, unused-ignore]

    def predict(model: Tree, sentence: Array) -> Any:
        embed, cell, head = model
        words = jax.vmap(embed)(sentence)
        state, _ = lax.scan(lambda state, word: (cell(word, state), None), jnp.zeros(width), words)
        return head(state)

    def loss_and_logits(model: Tree, sentences: Array, labels: Array) -> tuple[Array, Array]:
        logits = jax.vmap(partial(predict, model))(sentences)
        return _cross_entropy(logits, labels), logits

    def step(weights: Tree, sentences: Array, labels: Array) -> Tree:
        model = eqx.combine(weights, static)
        gradient_of = eqx.filter_value_and_grad(loss_and_logits, has_aux=True)
        (loss, logits), gradient = gradient_of(model, sentences, labels)
        if not mended:
            logits = jax.vmap(partial(predict, model))(sentences)
        return _descend(weights, gradient), loss, _accuracy(logits, labels)

    keys = jax.random.split(jax.random.key(0), 3)
    model = (
        eqx.nn.Embedding(VOCABULARY, width, key=keys[0]),
        eqx.nn.GRUCell(width, width, key=keys[1]),
        eqx.nn.MLP(width, CLASSES, width, depth=1, key=keys[2]),
    )
    weights, static = eqx.partition(model, eqx.is_array)
    return jax.jit(step).lower(weights, _integers(BATCH, TOKENS), _integers(BATCH))


def nnx_step(mended: bool, width: int = 320) -> Lowered:
    """A transformer block predicts tokens. It runs once for the accuracy, and then again for the gradient."""
    from flax import nnx  # type: ignore[import-not-found, unused-ignore]

    def predict(model: Tree, tokens: Array) -> Any:
        x = model.embed(tokens)
        x += model.attend(model.norm(x), mask=nnx.make_causal_mask(tokens))
        return model.head(x + model.mlp(x))

    def loss_and_logits(model: Tree, tokens: Array, labels: Array) -> tuple[Array, Array]:
        logits = predict(model, tokens)
        return _cross_entropy(logits, labels), logits

    def step(weights: Tree, tokens: Array, labels: Array) -> Tree:
        model = nnx.merge(graph, weights)
        if mended:
            gradient, logits = nnx.grad(loss_and_logits, has_aux=True)(model, tokens, labels)
        else:
            logits = predict(model, tokens)
            gradient, _ = nnx.grad(loss_and_logits, has_aux=True)(model, tokens, labels)
        return _descend(weights, gradient), _accuracy(logits, labels)

    rngs = nnx.Rngs(0)
    up, down = nnx.Linear(width, 4 * width, rngs=rngs), nnx.Linear(4 * width, width, rngs=rngs)
    model = nnx.Dict(
        embed=nnx.Embed(VOCABULARY, width, rngs=rngs),
        norm=nnx.LayerNorm(width, rngs=rngs),
        attend=nnx.MultiHeadAttention(4, width, decode=False, rngs=rngs),
        mlp=nnx.Sequential(nnx.LayerNorm(width, rngs=rngs), up, nnx.silu, down),
        head=nnx.Linear(width, VOCABULARY, rngs=rngs),
    )
    graph, weights = nnx.split(model)
    return jax.jit(step).lower(weights, _integers(BATCH, TOKENS), _integers(BATCH, TOKENS))


def gan_step(mended: bool, width: int = 1280) -> Lowered:
    """Each player's loss makes and scores the same fakes. Every hundredth step does so again, for the log."""

    @jax.jit
    def generate(generator: Tree, noise: Array) -> Array:
        return jnp.tanh(_perceptron(generator, noise, jax.nn.relu))

    @jax.jit
    def score(critic: Tree, images: Array) -> Any:
        return _perceptron(critic, images, jax.nn.leaky_relu)

    def penalty(scores: Array) -> Array:
        return jax.nn.softplus(scores).mean()

    def step(generator: Tree, critic: Tree, real: Array, noise: Array, count: Array) -> Tree:
        def score_fakes(generator: Tree, critic: Tree) -> Any:
            return score(critic, generate(generator, noise))

        def critic_loss(critic: Tree) -> Array:
            return penalty(-score(critic, real)) + penalty(score_fakes(generator, critic))

        for_critic = jax.grad(critic_loss)(critic)
        for_generator = jax.grad(lambda generator: penalty(-score_fakes(generator, critic)))(generator)
        fooled = lax.cond(count % 100 == 0, lambda: (score_fakes(generator, critic) > 0).mean(), lambda: 0.0)
        return _descend(generator, for_generator), _descend(critic, for_critic), fooled

    def mended_step(generator: Tree, critic: Tree, real: Array, noise: Array, count: Array) -> Tree:
        scores, pull_back = jax.vjp(lambda g, c: score(c, generate(g, noise)), generator, critic)
        _, on_fakes = pull_back(jax.grad(penalty)(scores))
        on_real = jax.grad(lambda critic: penalty(-score(critic, real)))(critic)
        for_critic = jax.tree.map(jnp.add, on_fakes, on_real)
        for_generator, _ = pull_back(jax.grad(lambda scores: penalty(-scores))(scores))
        fooled = lax.cond(count % 100 == 0, lambda: (scores > 0).mean(), lambda: 0.0)
        return _descend(generator, for_generator), _descend(critic, for_critic), fooled

    players = _layers(16, width, width, width), _layers(width, width, width, 1)
    data = _floats(4 * BATCH, width), _floats(4 * BATCH, 16), _integers()
    return jax.jit(mended_step if mended else step).lower(*players, *data)


def vmap_step(mended: bool, width: int = 224) -> Lowered:
    """Private training clips each example's gradient. `vmap(loss)` then repeats the recurrent network."""

    def loss(weights: Tree, sentence: Array, label: Array) -> Array:
        def read(state: Array, word: Array) -> tuple[Array, None]:
            return jnp.tanh(state @ weights["state"] + word), None

        words = jnp.take(weights["embed"], sentence, axis=0) @ weights["word"]
        state, _ = lax.scan(read, jnp.zeros(width), words)
        return _cross_entropy(state @ weights["head"], label)

    def clip(gradient: Tree) -> Tree:
        norm = jnp.sqrt(sum(jnp.sum(each**2) for each in jax.tree.leaves(gradient)))
        return jax.tree.map(lambda each: jnp.where(norm > 1, each / norm, each), gradient)

    def step(weights: Tree, sentences: Array, labels: Array) -> Tree:
        per_example = partial(jax.vmap, in_axes=(None, 0, 0))
        if mended:
            losses, gradients = per_example(jax.value_and_grad(loss))(weights, sentences, labels)
        else:
            gradients = per_example(jax.grad(loss))(weights, sentences, labels)
            losses = per_example(loss)(weights, sentences, labels)
        gradient = jax.tree.map(lambda each: each.mean(0), jax.vmap(clip)(gradients))
        return _descend(weights, gradient), losses.mean()

    weights = {"embed": _floats(VOCABULARY, width), "head": _floats(width, CLASSES)}
    weights |= {"word": _floats(width, width), "state": _floats(width, width)}
    return jax.jit(step).lower(weights, _integers(BATCH, TOKENS), _integers(BATCH))


def custom_vjp_step(mended: bool, width: int = 640) -> Lowered:
    """An equilibrium layer iterates until it settles, once in `loss` and once more in `grad(loss)`."""

    @jax.custom_vjp
    def equilibrium(weight: Array, x: Array) -> Any:
        return _fixed_point(lambda z: (jax.nn.silu(z @ weight + x), None), jnp.zeros_like(x))[0]

    def forward(weight: Array, x: Array) -> tuple[Array, Tree]:
        """The same iteration, which also keeps the activation's input for the backward pass."""

        def layer(z: Array) -> tuple[Array, Array]:
            linear = z @ weight + x
            return jax.nn.silu(linear), linear

        z, linear = _fixed_point(layer, jnp.zeros_like(x), kept=x)
        return z, (weight, z, linear)

    def backward(saved: Tree, cotangent: Array) -> tuple[Array, Array]:
        """By the implicit function theorem, the gradient is a fixed point too."""
        weight, z, linear = saved
        slope = jax.grad(lambda linear: jax.nn.silu(linear).sum())(linear)
        for_x, _ = _fixed_point(lambda u: (slope * (cotangent + u @ weight.T), None), cotangent)
        return z.T @ for_x, for_x

    equilibrium.defvjp(forward, backward)

    def loss(weights: Tree, x: Array, labels: Array) -> Array:
        z = equilibrium(weights["layer"], jax.nn.relu(x @ weights["in"]))
        return _cross_entropy(z @ weights["out"], labels)

    def step(weights: Tree, x: Array, labels: Array) -> Tree:
        if mended:
            value, gradient = jax.value_and_grad(loss)(weights, x, labels)
        else:
            value, gradient = loss(weights, x, labels), jax.grad(loss)(weights, x, labels)
        return _descend(weights, gradient), value

    weights = {"in": _floats(width, width), "layer": _floats(width, width), "out": _floats(width, CLASSES)}
    return jax.jit(step).lower(weights, _floats(8 * BATCH, width), _integers(8 * BATCH))


MODELS: dict[str, Model] = {
    "equinox": equinox_step,
    "nnx": nnx_step,
    "gan": gan_step,
    "vmap": vmap_step,
    "custom_vjp": custom_vjp_step,
}


def _fixed_point(function: Callable[[Array], tuple[Array, Tree]], start: Array, kept: Tree = None) -> Tree:
    """`function` gives the next value, and something to keep. Returns the last of both."""

    def unsettled(state: Tree) -> Any:
        count, change, _, _ = state
        return (count < 30) & (change > 1e-6)

    def iterate(state: Tree) -> Tree:
        count, _, old, _ = state
        new, kept = function(old)
        return count + 1, jnp.abs(new - old).max(), new, kept

    return lax.while_loop(unsettled, iterate, (0, jnp.inf, start, kept))[2:]


def _perceptron(layers: Tree, x: Array, activation: Callable[[Array], Array]) -> Any:
    *hidden, (last_weight, last_bias) = layers
    for weight, bias in hidden:
        x = activation(x @ weight + bias)
    return x @ last_weight + last_bias


def _cross_entropy(logits: Array, labels: Array) -> Array:
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[..., None], axis=-1).mean()


def _accuracy(logits: Array, labels: Array) -> Array:
    return (logits.argmax(-1) == labels).mean()


def _descend(weights: Tree, gradient: Tree) -> Tree:
    return jax.tree.map(lambda weight, slope: weight - 0.01 * slope, weights, gradient)


def _layers(*widths: int) -> Tree:
    return [(_floats(inputs, outputs), _floats(outputs)) for inputs, outputs in pairwise(widths)]


def _floats(*shape: int) -> Array:
    return jnp.zeros(shape, jnp.float32)


def _integers(*shape: int) -> Array:
    return jnp.zeros(shape, jnp.int32)
