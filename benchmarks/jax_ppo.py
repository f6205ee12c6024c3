"""The fastest peer: PPO and gymnax's Pong as one XLA program. It prints its steps a second.

gymnax's Pong is simpler than Atari's, with one frame a step and three actions. The network gets its state, padded to
the replica's 16 numbers, so no picture is drawn. Its arguments are a JSON object of the fields of `Settings`.
"""

import itertools
import json
import sys
import time
from typing import Any, NamedTuple

import gymnax
import jax
import jax.numpy as jnp
import optax

INPUTS = 16
GAMMA, LAM, CLIP, VALUE_WEIGHT, ENTROPY = 0.99, 0.95, 0.2, 0.5, 0.01
ITERATIONS_PER_CALL = 10


class Settings(NamedTuple):
    envs: int
    rollout: int
    minibatches: int
    hidden: list[int]
    dtype: str  # of hidden layers
    seconds: float


def observe(state: Any) -> jax.Array:
    parts = state.paddle_centers / 30, state.ball_position / 40, state.last_ball_position / 40, state.ball_velocity / 3
    values = jnp.concatenate([part.astype(jnp.float32) for part in parts], -1)
    return jnp.pad(values, ((0, 0), (0, INPUTS - values.shape[1])))


def network(layers: list[Any], observation: jax.Array, dtype: str) -> tuple[jax.Array, jax.Array]:
    hidden = observation
    for weight, bias in layers[:-1]:
        hidden = jax.nn.relu((hidden.astype(dtype) @ weight.astype(dtype)).astype(jnp.float32) + bias)
    outputs = hidden @ layers[-1][0] + layers[-1][1]
    return jax.nn.log_softmax(outputs[:, :-1]), outputs[:, -1]


def of_action(log_probabilities: jax.Array, action: jax.Array) -> jax.Array:
    return (log_probabilities * jax.nn.one_hot(action, log_probabilities.shape[1])).sum(1)


def loss(layers: list[Any], batch: tuple[jax.Array, ...], dtype: str) -> jax.Array:
    observation, action, old_log_probability, advantage, returns = batch
    log_probabilities, value = network(layers, observation, dtype)
    ratio = jnp.exp(of_action(log_probabilities, action) - old_log_probability)
    advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
    objective = jnp.minimum(ratio * advantage, ratio.clip(1 - CLIP, 1 + CLIP) * advantage).mean()
    entropy = -(jnp.exp(log_probabilities) * log_probabilities).sum(1).mean()
    return -objective + VALUE_WEIGHT * jnp.square(value - returns).mean() - ENTROPY * entropy


def advantages_of(reward: jax.Array, value: jax.Array, done: jax.Array, last_value: jax.Array) -> jax.Array:
    def back(later: Any, step: Any) -> Any:
        advantage, next_value = later
        reward, value, done = step
        discount = GAMMA * (1 - done)
        advantage = reward + discount * next_value - value + discount * LAM * advantage
        return (advantage, value), advantage

    return jax.lax.scan(back, (jnp.zeros_like(last_value), last_value), (reward, value, done), reverse=True)[1]


def steps_per_second(settings: Settings) -> float:
    env, rules = gymnax.make("Pong-misc")
    optimizer = optax.chain(optax.clip_by_global_norm(0.5), optax.adam(1e-3))
    batch_size = settings.envs * settings.rollout

    def iterate(carry: Any, key: jax.Array) -> Any:
        layers, moments, state = carry

        def play(state: Any, key: jax.Array) -> Any:
            for_agent, for_game = jax.random.split(key)
            observation = observe(state)
            log_probabilities, value = network(layers, observation, settings.dtype)
            action = jax.random.categorical(for_agent, log_probabilities)
            keys = jax.random.split(for_game, settings.envs)
            _, state, reward, *ends, _ = jax.vmap(env.step, (0, 0, 0, None))(keys, state, action, rules)
            done = jnp.any(jnp.stack(ends), 0).astype(jnp.float32)
            return state, (observation, action, of_action(log_probabilities, action), value, reward, done)

        def descend(carry: Any, rows: jax.Array) -> Any:
            layers, moments = carry
            gradient = jax.grad(loss)(layers, tuple(column[rows] for column in batch), settings.dtype)
            change, moments = optimizer.update(gradient, moments)
            return (optax.apply_updates(layers, change), moments), None

        for_play, for_order = jax.random.split(key)
        state, steps = jax.lax.scan(play, state, jax.random.split(for_play, settings.rollout))
        observation, action, log_probability, value, reward, done = steps
        advantage = advantages_of(reward, value, done, network(layers, observe(state), settings.dtype)[1])
        columns = observation, action, log_probability, advantage, advantage + value
        batch = [column.reshape(batch_size, *column.shape[2:]) for column in columns]
        order = jax.random.permutation(for_order, batch_size).reshape(settings.minibatches, -1)
        (layers, moments), _ = jax.lax.scan(descend, (layers, moments), order)
        return (layers, moments, state), None

    @jax.jit
    def train(carry: Any, key: jax.Array) -> Any:
        return jax.lax.scan(iterate, carry, jax.random.split(key, ITERATIONS_PER_CALL))[0]

    key = jax.random.key(0)
    widths = [INPUTS, *settings.hidden, env.num_actions + 1]
    initial = jax.nn.initializers.orthogonal()
    layers = [(initial(key, shape), jnp.zeros(shape[1])) for shape in itertools.pairwise(widths)]
    state = jax.vmap(env.reset, (0, None))(jax.random.split(key, settings.envs), rules)[1]
    carry = layers, optimizer.init(layers), state
    for _ in range(2):  # the second call may compile again, for the types that the first has returned
        carry = jax.block_until_ready(train(carry, key))

    began = time.perf_counter()
    calls = 0
    while time.perf_counter() - began < settings.seconds:
        calls += 1
        carry = jax.block_until_ready(train(carry, jax.random.key(calls)))
    return calls * ITERATIONS_PER_CALL * batch_size / (time.perf_counter() - began)


if __name__ == "__main__":
    print(steps_per_second(Settings(**json.loads(sys.argv[1]))))
