"""Any space that Gymnasium has, from training to `load_policy` and the export. The games are probed in this process."""

import io
import json
from decimal import Decimal
from fractions import Fraction

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

from smartpong.core.errors import SmartPongError
from smartpong.inference.export import export
from smartpong.inference.policy import Policy
from smartpong.probes.gymnasium_env import probe
from tests.helpers import AGENTS, config_of, tiny, train, trainer_of


class Words(gymnasium.Space):
    def contains(self, x):
        return isinstance(x, str)

    def sample(self, *_):
        return "go"


class Sampled(gymnasium.Env):
    """Shows samples of its space, and keeps all that it has shown. An episode has four steps."""

    metadata = {"render_modes": None, "render_fps": None}
    action_space = spaces.Discrete(3, start=5)

    def __init__(self, space, masked=False, reward=lambda action: 1.0, info=dict):
        self.observation_space, self.masked, self.reward, self.info = space, masked, reward, info
        self.shown = []

    def show(self):
        self.mask = np.roll([1, 1, 0], self.np_random.integers(3)).astype(np.int8) if self.masked else None
        self.shown.append((self.observation_space.sample(), self.mask))
        return self.shown[-1][0], self.info() | ({"action_mask": self.mask} if self.masked else {})

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self.count = 0
        return self.show()

    def step(self, action):
        assert not self.masked or self.mask[action - 5], "an illegal action"
        self.count += 1
        observation, info = self.show()
        return observation, self.reward(action - 5), np.bool_(self.count == 4), False, info


@pytest.fixture(scope="module", autouse=True)
def probing_here():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "smartpong.config.games.external.probe_env",
            lambda game_id, arguments, folder: probe(game_id, json.loads(arguments)) | {"code": {}, "step_seconds": 0},
        )
        yield


def table_of(make, agent="ppo", envs=1, **game):
    gymnasium.registry.pop("Sampled-v0", None)
    gymnasium.register("Sampled-v0", make)
    return tiny(agent, {"id": "Sampled-v0", "envs": envs, **game})


def tensors(observation):
    if isinstance(observation, dict):
        return {key: tensors(value) for key, value in observation.items() if not isinstance(value, str)}
    return tuple(map(tensors, observation)) if isinstance(observation, tuple) else torch.as_tensor(observation)


SHAPES = st.lists(st.integers(1, 5), max_size=4).map(tuple)
DTYPES = st.sampled_from([np.uint8, np.int8, np.int64, np.float16, np.float32, np.float64])
LEAVES = st.one_of(
    st.builds(lambda shape, dtype: spaces.Box(0, 100, shape, dtype), SHAPES, DTYPES),
    st.builds(spaces.Discrete, st.integers(1, 6), start=st.integers(-3, 3)),
    st.builds(spaces.MultiBinary, st.sampled_from([1, 3, (2, 2)])),
    st.sampled_from([[2, 5], [[2, 3], [4, 1]]]).map(
        lambda counts: spaces.MultiDiscrete(counts, start=np.array(counts))
    ),
)
SPACES = st.recursive(
    LEAVES,
    lambda inner: st.one_of(
        st.lists(inner, min_size=1, max_size=3).map(spaces.Tuple),
        st.dictionaries(st.sampled_from("zab"), inner, min_size=1).map(spaces.Dict),
        inner.map(lambda view: spaces.Dict(view=view, mission=Words())),
    ),
    max_leaves=4,
)


@settings(max_examples=40)
@given(SPACES, st.booleans(), st.sampled_from(["ppo", "dqn"]))
@pytest.mark.filterwarnings("ignore")
def test_the_policy_and_the_export_take_the_games_own_observation_and_act_as_in_training(space, masked, agent):
    trainer = trainer_of(table_of(lambda: Sampled(space, masked), {"id": agent, **AGENTS[agent], "rollout": 8}))
    train(trainer, 2)
    stored = trainer.latest.rollout.observation[:, 0]
    expected = trainer.agent.act_greedy(stored, torch.zeros(8))
    shown = trainer.game.copies.envs[0].env.unwrapped.shown[-9:-1]
    config = trainer.config
    policy = Policy(config, trainer.snapshot().state)
    file = io.BytesIO()
    export(config, trainer.snapshot().state, file)
    exported = torch.export.load(io.BytesIO(file.getvalue())).module()
    for (observation, mask), action, outputs in zip(shown, expected.action, expected.outputs.T, strict=True):
        assert policy(observation, mask) == action + 5
        assert np.maximum(policy.outputs(observation, mask), -1e9) == pytest.approx(outputs, abs=0.03)
        assert exported(*tensors((observation, mask) if masked else (observation,))) == action + 5
        if config.game.facts.kind == "numbers" and not config.game.facts.left_out:
            flat = spaces.flatten(space, observation)
            assert trainer.game.features(stored).numpy().tolist().count(flat.tolist())
            assert np.all(policy(flat, mask) == action.item() + 5)
    if not config.game.facts.left_out:
        batch = gymnasium.vector.utils.create_empty_array(space, 8)
        batch = gymnasium.vector.utils.concatenate(space, [one for one, _ in shown], batch)
        masks = [mask for _, mask in shown] if masked else None
        assert policy(batch, masks).tolist() == (expected.action + 5).tolist()


@pytest.mark.parametrize(
    ("shape", "dtype", "seen"),
    [
        ((12, 10, 3), np.uint8, (3, 12, 10)),
        ((3, 12, 10), np.float32, (3, 12, 10)),
        ((12, 10, 7), np.uint8, (7, 12, 10)),
        ((8, 12, 10), bool, (8, 12, 10)),
        ((4, 12, 10, 3), np.uint8, (12, 12, 10)),
        ((12, 10), np.float64, (1, 12, 10)),
    ],
)
def test_a_cnn_takes_an_image_with_any_channels(shape, dtype, seen):
    agent = {"id": "a2c", "network": "cnn", "conv": [[4, 3, 2]]}
    trainer = trainer_of(table_of(lambda: Sampled(spaces.Box(0, 1, shape, dtype)), agent))
    assert np.isfinite(train(trainer, 1).metrics["value_loss"])
    image = trainer.game.copies.envs[0].env.unwrapped.shown[-1][0]
    rows = image.sum(tuple(axis for axis, size in enumerate(shape) if size != 12))
    features = trainer.game.features(trainer.game.observe())[0]
    assert features.shape == seen and features.sum((0, 2)).numpy() == pytest.approx(rows, rel=1e-5)


@pytest.mark.parametrize(("given", "network", "is_normalised"), [({}, "cnn", False), ({"network": "mlp"}, "mlp", True)])
def test_the_defaults_for_an_image_suit_the_network(given, network, is_normalised):
    table = table_of(lambda: Sampled(spaces.Box(0, 255, (24, 24, 3), np.uint8)))
    agent = config_of({"game": table["game"], "agent": {"id": "ppo"} | given}).agent
    assert (agent.network, agent.normalize_observations) == (network, is_normalised)


@pytest.mark.parametrize("kind", [int, bool, np.float16, Decimal, Fraction, torch.tensor, lambda x: np.array([x])])
@pytest.mark.filterwarnings("ignore")
def test_a_reward_can_be_of_any_numeric_type(kind):
    trainer = trainer_of(table_of(lambda: Sampled(spaces.Discrete(2), reward=lambda _: kind(1)), "random"))
    assert set(train(trainer, 1).episodes["reward"]) == {4}


@pytest.mark.parametrize("agent", [*AGENTS, {"id": "dqn", "dueling": True, "warmup": 64, "epsilon": 0.5}])
def test_every_learner_keeps_to_the_action_mask_and_learns_the_best_legal_action(agent):
    game = lambda: Sampled(spaces.Discrete(2), masked=True, reward=float)  # noqa: E731
    trainer = trainer_of(table_of(game, agent, envs=16) | {"steps": 8000})
    metrics = train(trainer, 8000 // trainer.config.batch).metrics
    assert all(abs(value) < 1000 for value in metrics.values())
    policy = Policy(trainer.config, trainer.snapshot().state)
    assert policy(0, [0, 1, 0]) == 6
    if agent != "random":
        assert (policy(0, [1, 1, 0]), policy(1, [1, 0, 1])) == (6, 7)
    with pytest.warns(UserWarning, match="action_mask"):
        policy(0)


@pytest.mark.parametrize(
    ("space", "states"),
    [
        (spaces.Tuple([spaces.Discrete(32), spaces.Discrete(11), spaces.Discrete(2, start=-1)]), 704),
        (spaces.MultiDiscrete([20, 30]), 600),
        (spaces.Box(-5, 20, (2,), np.int64), 676),
        (spaces.Box(0, 2, (2, 3), np.uint8), 729),
        (spaces.Box(0, np.array([1, 5] * 2).reshape(2, 1, 2), dtype=np.int64), 144),
        (spaces.Dict(keys=spaces.MultiBinary(9), room=spaces.Discrete(2)), 1024),
    ],
)
def test_a_table_keeps_distinct_states_distinct(space, states):
    trainer = trainer_of(table_of(lambda: Sampled(space), {"id": "qtable", "rollout": 1500, "gamma": 1}))
    train(trainer, 1)
    stored = trainer.latest.rollout.observation[:, 0]
    assert len(trainer.agent.table) == 3 * states
    assert len(trainer.agent.cell(stored).unique()) == len(stored.unique(dim=0)) > states / 2


def test_a_mask_that_the_probe_never_saw_is_kept_to_and_one_that_is_off_is_not_read():
    class Late(Sampled):
        def show(self):
            self.masked = len(self.shown) > 1100
            return super().show()

    trainer = trainer_of(table_of(lambda: Late(spaces.Discrete(2)), "random"))
    train(trainer, 80)  # the game asserts that each action is legal
    assert trainer.game.copies.envs[0].env.unwrapped.masked
    unreadable = lambda: Sampled(spaces.Discrete(2), info={"action_mask": [0, 2]}.copy)  # noqa: E731
    assert len(train(trainer_of(table_of(unreadable, "random", action_mask="false")), 1).episodes["reward"]) == 3


def test_with_no_discount_a_table_holds_the_rewards_that_are_left():
    class Walk(Sampled):
        def show(self):
            return np.array([self.count], np.float32), {}

    agent = {"id": "qtable", "gamma": 1, "lr": 1, "epsilon": 1}
    trainer = trainer_of(table_of(lambda: Walk(spaces.Box(0, 14, (1,))), agent, envs=16))
    train(trainer, 60)
    assert trainer.agent.table.view(15, 3)[:4].tolist() == [[left] * 3 for left in (4, 3, 2, 1)]


def test_the_numbers_in_an_episodes_last_info_become_metrics():
    info = {
        "won": np.True_,
        "coins": np.array([3]),
        "time": {"left": 0.5},
        "name": "a",
        "map": [1, 2],
        "nan": np.nan,
        "huge": 3**700,
    }
    metrics = train(trainer_of(table_of(lambda: Sampled(spaces.Discrete(2), info=info.copy), "random")), 1).metrics
    found = {name: value for name, value in metrics.items() if name.startswith("info.")}
    assert found == pytest.approx({"info.won": 1, "info.coins": 3, "info.time.left": 0.5})


def test_wrappers_apply_in_order_and_max_steps_replaces_the_games_limit():
    wrappers = '[{id = "FrameStackObservation", stack_size = 3}, "gymnasium.wrappers:FlattenObservation"]'
    game = {"id": "MountainCar-v0", "envs": 1, "wrappers": wrappers, "max_steps": 210}
    trainer = trainer_of(tiny({"id": "random", "rollout": 211}, game))
    assert train(trainer, 1).episodes["length"].tolist() == [210]
    assert trainer.config.game.facts.parts[0].shape == (6,) and trainer.config.user_modules == ["gymnasium.wrappers"]


@pytest.mark.parametrize(("after", "wrong"), [(3, np.zeros(2)), (1100, np.zeros(1)), (1100, np.full(3, np.nan))])
@pytest.mark.filterwarnings("ignore")
def test_an_observation_that_changes_its_shape_or_is_nan_is_an_error(after, wrong):
    class Changing(Sampled):
        def show(self):
            return ({"view": wrong}, {}) if len(self.shown) >= after else super().show()

    with pytest.raises(SmartPongError, match=r"observation\['view'\] has shape|NaN"):
        train(trainer_of(table_of(lambda: Changing(spaces.Dict(view=spaces.Box(0, 1, (3,)))), "random")), 70)


@pytest.mark.parametrize("space", [spaces.Dict(mission=Words()), spaces.Text(5), spaces.Sequence(spaces.Discrete(2))])
def test_an_observation_with_no_numbers_is_refused_with_its_part(space):
    with pytest.raises(SmartPongError, match=r"its observation(\['mission'\])? is a (Words|Text|Sequence)"):
        config_of(table_of(lambda: Sampled(space)))


def test_the_normalisers_hold_the_statistics_of_all_that_was_played():
    space = spaces.Tuple([spaces.Box(1000, 3000, (2,)), spaces.Discrete(2)])
    trainer = trainer_of(table_of(lambda: Sampled(space, reward=lambda _: 500), {"id": "ppo", "gamma": 0.5}, envs=4))
    seen = []
    for _ in range(5):
        train(trainer, 1)
        seen.append(trainer.latest.rollout.observation.flatten(0, 1))
    inputs = trainer.agent.observations(torch.cat(seen))
    assert inputs[:, :2].mean(0).tolist() == pytest.approx([0, 0], abs=1e-4)
    assert inputs[:, :2].std(0, correction=0).tolist() == pytest.approx([1, 1])
    assert inputs[:, 2:].unique().tolist() == [0, 1]
    sums = 500 * np.array([1, 1.5, 1.75, 1.875, 0])
    assert trainer.agent.rewards.size == pytest.approx(np.sqrt(np.mean(sums**2)))


def test_a_critics_values_are_in_the_games_unit_whatever_its_size():
    game = lambda: Sampled(spaces.Discrete(2), reward=lambda action: 1e5 * (action == 1))  # noqa: E731
    trainer = trainer_of(table_of(game, {"id": "ppo", "gamma": 0}, envs=16) | {"steps": 10_240})
    train(trainer, 20)
    decision = trainer.agent.act_greedy(torch.zeros(1, 1), torch.zeros(1))
    assert decision.action == 1 and decision.value.item() == pytest.approx(1e5, rel=0.02)
