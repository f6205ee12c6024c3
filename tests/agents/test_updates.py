"""Each learner's update, against its textbook formula written out with plain loops and autograd."""

import bisect
import itertools
import math

import pytest
import torch
from torch.distributions import Categorical

from smartpong.tensors.graphs import undoing
from tests.helpers import tiny, train, trainer_of

GAMMA, LAMBDA, RATE = 0.9, 0.7, 0.1
LINEAR = {"hidden": [], "optimizer": "sgd", "lr": RATE, "gamma": GAMMA, "max_grad_norm": 0, "rollout": 12}
GAME = {"id": "snake", "size": 4, "envs": 4, "patience": 0.25, "step_reward": -1}


def prepared(**agent):
    """A trainer with a linear network of random weights, and a copy of them as the textbook's W and b."""
    torch.manual_seed(0)
    trainer = trainer_of(tiny(LINEAR | agent, GAME, precision="float32"))
    trainer.agent.network.weights.normal_(0, 0.3)
    state = trainer.agent.state()
    return trainer, [state[f"network.head.{name}"].clone().requires_grad_() for name in ("weight", "bias")]


def outputs(weights, observation):
    return observation @ weights[0].T + weights[1]


def chosen(values, action):
    return values.gather(-1, action[..., None])[..., 0]


def returns_by_loop(rollout, values, lam):
    """`values` has a row more than the rollout."""
    result = torch.zeros_like(rollout.reward)
    for env in range(result.shape[1]):
        for t in reversed(range(len(result))):
            if rollout.terminal[t, env]:
                future = 0
            elif rollout.done[t, env] or t == len(result) - 1:
                future = values[t + 1, env]
            else:
                future = (1 - lam) * values[t + 1, env] + lam * result[t + 1, env]
            result[t, env] = rollout.reward[t, env] + GAMMA * future
    return result.detach()


def standard(values):
    return (values - values.mean()) / values.std(correction=0)


def descend(weights, loss):
    with torch.no_grad():
        for weight, gradient in zip(weights, torch.autograd.grad(loss, weights), strict=True):
            weight -= RATE * gradient


def assert_equal_weights(trainer, weights):
    torch.testing.assert_close(
        trainer.agent.network.weights, torch.cat([w.detach().flatten() for w in weights]), atol=1e-4, rtol=1e-4
    )


@pytest.mark.parametrize(("agent", "epochs"), [("a2c", 1), ("ppo", 3)])
def test_actor_critics(agent, epochs):
    trainer, weights = prepared(id=agent, lam=LAMBDA, entropy=0.3, value_weight=0.05, minibatches=1, epochs=epochs)
    train(trainer, 1)
    rollout = trainer.latest.rollout
    valid = rollout.valid > 0
    assert ((rollout.done > 0) & (rollout.terminal == 0)).any() and ((rollout.done > 0) & (rollout.terminal > 0)).any()
    old = outputs(weights, torch.cat([rollout.observation, rollout.last_observation[None]])).detach()
    returns = returns_by_loop(rollout, old[..., -1], LAMBDA)[valid]
    advantage, clipped = standard(returns - old[:-1, :, -1][valid]), False
    for _ in range(epochs):
        new = outputs(weights, rollout.observation[valid])
        policy = Categorical(logits=new[:, :-1])
        objective = policy.log_prob(rollout.action[valid]) * advantage
        if agent == "ppo":
            ratio = (
                policy.log_prob(rollout.action[valid])
                - Categorical(logits=old[:-1, :, :-1][valid]).log_prob(rollout.action[valid])
            ).exp()
            objective = torch.min(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage)
            clipped |= bool((objective != ratio * advantage).any())
        descend(
            weights, -objective.mean() + 0.05 * ((new[:, -1] - returns) ** 2).mean() - 0.3 * policy.entropy().mean()
        )
    assert clipped == (agent == "ppo")
    assert_equal_weights(trainer, weights)


@pytest.mark.parametrize("off_policy", [False, True])
def test_sarsa_and_q_lambda(off_policy):
    trainer, weights = prepared(id="td-lambda", lam=LAMBDA, off_policy=off_policy, epsilon=1, minibatches=1)
    train(trainer, 1)
    rollout = trainer.latest.rollout
    q = outputs(weights, torch.cat([rollout.observation, rollout.last_observation[None]]))
    taken = chosen(q, torch.cat([rollout.action, (3 * trainer.agent.last_uniform).long()[None]]))
    returns = returns_by_loop(rollout, q.amax(-1) if off_policy else taken, LAMBDA)
    descend(weights, ((taken[:-1] - returns)[rollout.valid > 0] ** 2).mean())
    assert_equal_weights(trainer, weights)


@pytest.mark.parametrize("batch_episodes", [0, 20])
def test_reinforce(batch_episodes):
    trainer, weights = prepared(id="reinforce", entropy=0.3, batch_episodes=batch_episodes)
    train(trainer, 1)
    loss, steps, episodes = 0, 0, 0
    while not steps or episodes < batch_episodes:
        assert_equal_weights(trainer, weights)
        first = trainer.latest.rollout
        train(trainer, 1)
        both = first._make(map(torch.cat, zip(first, trainer.latest.rollout, strict=True)))
        valid = first.valid > 0
        returns = standard(returns_by_loop(both, torch.zeros(25, 4), 1)[:12][valid])
        policy = Categorical(logits=outputs(weights, first.observation[valid]))
        loss += -(policy.log_prob(first.action[valid]) * returns + 0.3 * policy.entropy()).sum()
        steps, episodes = steps + valid.sum(), episodes + first.done.sum()
    descend(weights, loss / steps)
    assert_equal_weights(trainer, weights)


@pytest.mark.parametrize(("double", "dueling", "loss"), [(False, False, "mse"), (True, True, "huber")])
def test_dqn(double, dueling, loss):
    options = {"double": double, "dueling": dueling, "loss": loss, "n_step": 2, "target_every": 2, "replay": False}
    trainer, weights = prepared(id="dqn", warmup=0, updates=1, batch=30, epsilon=1, **options)
    target = trainer.agent.target_network.weights.normal_(0, 0.3).clone()
    frozen = [target[: weights[0].numel()].view_as(weights[0]), target[weights[0].numel() :]]
    train(trainer, 1)
    rollout, errors = trainer.latest.rollout, []

    def q(which, observation):
        out = outputs(which, observation)
        return out[-1] + out[:-1] - out[:-1].mean() if dueling else out

    for t, env in (trainer.agent.uniforms[0].T * torch.tensor([10, 4])).long().tolist():
        if rollout.valid[t, env]:
            length = 1 if rollout.done[t, env] else 2
            goal = sum(GAMMA**k * rollout.reward[t + k, env] for k in range(length))
            if not rollout.terminal[t + length - 1, env]:
                following = rollout.observation[t + length, env]
                goal += GAMMA**length * q(frozen, following)[q(weights if double else frozen, following).argmax()]
            errors.append(q(weights, rollout.observation[t, env])[rollout.action[t, env]] - goal)
    errors = torch.stack(errors).abs()
    descend(weights, (errors**2 if loss == "mse" else torch.where(errors < 1, errors**2 / 2, errors - 0.5)).mean())
    assert_equal_weights(trainer, weights)
    assert torch.equal(trainer.agent.target_network.weights, target)
    train(trainer, 1)
    assert torch.equal(trainer.agent.target_network.weights, trainer.agent.network.weights)


def test_the_table_moves_each_entry_by_the_mean_error_of_its_visits():
    trainer = trainer_of(
        tiny({"id": "qtable", "lr": RATE, "gamma": GAMMA, "epsilon": 1, "rollout": 12}, GAME | {"envs": 32})
    )
    assert not trainer.agent.table.any()
    table = trainer.agent.table.normal_().clone().view(-1, 3)
    train(trainer, 1)
    rollout, visits = trainer.latest.rollout, {}
    cells = torch.stack([trainer.agent.cell(row) for row in (*rollout.observation, rollout.last_observation)])
    for t, env in rollout.valid.nonzero().tolist():
        target = rollout.reward[t, env] + (0 if rollout.terminal[t, env] else GAMMA * table[cells[t + 1, env]].max())
        visits.setdefault((int(cells[t, env]), int(rollout.action[t, env])), []).append(float(target))
    assert max(map(len, visits.values())) > 3
    for entry, targets in visits.items():
        table[entry] += RATE * (sum(targets) / len(targets) - table[entry])
    torch.testing.assert_close(trainer.agent.table, table.flatten())


def test_learning_from_a_fraction_of_the_steps_makes_the_same_change_on_average():
    def change(trainer, rollout, offset):
        agent, before = trainer.agent, trainer.agent.network.weights.clone()
        for uniform in trainer.noise.uniforms:
            uniform.fill_(offset)
        with undoing([agent.network.weights]):
            agent.update(rollout)
            return agent.network.weights - before

    settings = {"id": "td-lambda", "off_policy": True, "minibatches": 1, "rollout": 200}
    (whole, _), (part, _) = prepared(**settings), prepared(**settings, keep=0.5)
    whole.noise.redraw(0)
    rollout = whole.loop.collect()[0]
    changes = torch.stack([change(part, rollout, offset) for offset in torch.arange(200) / 200])
    expected = change(whole, rollout, 0)
    assert (changes.mean(0) - expected).norm() < 0.01 * expected.norm() < (changes[0] - expected).norm()


def test_cql_lowers_each_q_by_its_softmax_and_raises_the_one_that_was_taken():
    """The term is log(sum(exp(Q))) - Q(a). Its gradient by Q is the softmax of Q, less 1 for the action taken."""
    settings = {"id": "dqn", "warmup": 0, "updates": 1, "batch": 30, "epsilon": 1, "n_step": 1, "replay": False}
    (plain, weights), (conservative, _) = prepared(**settings), prepared(**settings, conservative=0.5)
    train(plain, 1), train(conservative, 1)
    rollout = plain.latest.rollout
    drawn = (plain.agent.uniforms[0].T * torch.tensor([11, 4])).long().tolist()
    valid = [(t, env) for t, env in drawn if rollout.valid[t, env]]
    weight_change, bias_change = torch.zeros(3, 21), torch.zeros(3)
    for t, env in valid:
        exponentials = [math.exp(q) for q in outputs(weights, rollout.observation[t, env]).tolist()]
        for action in range(3):
            slope = exponentials[action] / sum(exponentials) - (action == int(rollout.action[t, env]))
            weight_change[action] -= RATE * 0.5 * slope * rollout.observation[t, env] / len(valid)
            bias_change[action] -= RATE * 0.5 * slope / len(valid)
    expected = torch.cat([weight_change.flatten(), bias_change])
    assert len(valid) < len(drawn) and expected.abs().max() > 1e-3
    torch.testing.assert_close(conservative.agent.network.weights - plain.agent.network.weights, expected)


def ppo_gradient(weights, rollout, step_weights):
    """Of the first gradient step, where every ratio is 1. The steps count by `step_weights`, (steps, envs)."""
    step_weights = step_weights / step_weights.sum()
    out = outputs(weights, torch.cat([rollout.observation, rollout.last_observation[None]]))
    returns = returns_by_loop(rollout, out[..., -1].detach(), LAMBDA)
    advantage = returns - out[:-1, :, -1].detach()
    advantage = advantage - (step_weights * advantage).sum()
    advantage = advantage / (step_weights * advantage**2).sum().sqrt()
    policy = Categorical(logits=out[:-1, :, :-1])
    loss = -policy.log_prob(rollout.action) * advantage + 0.05 * (out[:-1, :, -1] - returns) ** 2
    total = (step_weights * (loss - 0.3 * policy.entropy())).sum()
    return torch.cat([part.flatten() for part in torch.autograd.grad(total, weights)])


def counts_by_loop(priorities, count, uniform):
    """Systematic sampling: `count` evenly spaced pointers, each of which draws the step under it."""
    edges = list(itertools.accumulate(priorities))
    counts = [0] * len(priorities)
    for pointer in range(1, count + 1):
        counts[bisect.bisect_left(edges, (pointer - uniform) * edges[-1] / count)] += 1
    return counts


def test_keep_under_ppo_weighs_steps_by_one_over_their_priority_and_its_bias_is_small():
    """Normalising the weights and the advantages within a minibatch biases the gradient, so that is measured."""
    settings = {"lam": LAMBDA, "entropy": 0.3, "value_weight": 0.05, "minibatches": 1, "rollout": 200, "keep": 0.25}
    trainer, weights = prepared(id="ppo", **settings)
    trainer.noise.redraw(0)
    agent, rollout = trainer.agent, trainer.loop.collect()[0]
    values = outputs(weights, torch.cat([rollout.observation, rollout.last_observation[None]]))[..., -1].detach()
    errors = (returns_by_loop(rollout, values, LAMBDA) - values[:-1]).abs() * rollout.valid
    priorities = (1024 * errors / errors.mean()).floor() + 50

    weighted, unweighted = [], []
    for uniform in (torch.arange(40) + 0.5) / 40:
        counts = torch.tensor(counts_by_loop(priorities.flatten().tolist(), 200, float(uniform))).view(200, 4)
        weighted.append(ppo_gradient(weights, rollout, rollout.valid * counts / priorities))
        unweighted.append(ppo_gradient(weights, rollout, rollout.valid * counts))
        agent.sampler.uniforms.fill_(uniform)
        before = agent.network.weights.clone()
        with undoing([agent.network.weights]):
            agent.update(rollout)
            torch.testing.assert_close((before - agent.network.weights) / RATE, weighted[-1], atol=1e-4, rtol=1e-3)

    exact = ppo_gradient(weights, rollout, rollout.valid)
    bias, bias_without_weights = ((torch.stack(one).mean(0) - exact).norm() for one in (weighted, unweighted))
    assert bias < 0.03 * exact.norm() and bias_without_weights > 0.2 * exact.norm()
