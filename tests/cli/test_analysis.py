import json
import re
import subprocess
import sys

import gymnasium
import numpy as np
import pandas
import pytest
import torch
from PIL import Image

import smartpong
from smartpong.inference.export import export
from smartpong.inference.policy import Policy
from tests.helpers import command, game_of, play, tiny, trainer_of

PLAIN_PLAYER = """
import sys, ale_py, gymnasium, torch
policy, env = torch.export.load(sys.argv[1]).module(), gymnasium.make(sys.argv[2], **eval(sys.argv[3]))
observation, actions = env.reset(seed=0)[0], []
for _ in range(int(sys.argv[4])):
    actions.append(int(policy(torch.as_tensor(observation))))
    observation = env.step(actions[-1])[0]
assert "smartpong" not in sys.modules
print(actions)
"""


def test_a_report_takes_seeds_together_and_keeps_names_as_text(client, tmp_path):
    name = "<b>$x^$ & co"
    runs = [client.train(tiny(name=name, seed=seed, steps=4096))[0] for seed in (1, 2, 3)]
    others = client.train(tiny(name=name, steps=4096), gamma=0.5) + client.train(tiny("random", steps=4096))
    others += client.train(tiny("random", steps=256), size=9)
    client.train(tiny(), paused=True)
    scores = [row["score"] for row in client.wait(*runs, *others)]
    done = command("smartpong", "report", "--target", 0.2, "--out", tmp_path / "page.html")
    assert "1 of 7" in done.stderr and "snake size=9" in done.stdout
    assert f"size=5 patience=1: random play scores {scores[4]:.2f}" in done.stdout

    row = re.split(" {2,}", next(line for line in done.stdout.splitlines() if "gamma=0.995" in line))
    assert row[:3] == [f"{name} gamma=0.995", "3", f"{np.mean(scores[:3]):.2f}"]

    page = (tmp_path / "page.html").read_text()
    assert page.count("&lt;b&gt;$x^$ &amp; co") == 4 and "<b>" not in page and not re.search('(src|href)="[^#]', page)


def test_with_no_gain_over_random_play_nothing_counts_as_reaching_a_target(client):
    smartpong.train(tiny("random", steps=2048))
    assert re.search(r"(?s)give --target.* -\s+-\s+-\s*$", command("smartpong", "report").stdout)


def test_curves_and_replays_are_exported(client, tmp_path):
    (run,) = smartpong.train(tiny(steps=2048))
    for name in ("curves.csv", "game.gif", "board", "board"):
        command("smartpong", "export", run, tmp_path / name)
    pandas.testing.assert_frame_equal(pandas.read_csv(tmp_path / "curves.csv"), smartpong.load("metrics").to_pandas())
    with Image.open(tmp_path / "game.gif") as gif:
        assert gif.n_frames > 1 and gif.info["duration"] == 100
    (events,) = (tmp_path / "board" / run).iterdir()
    assert events.read_bytes().count(b"agent/lr") == 8
    assert ".gif, .csv" in command("smartpong", "export", run, "x.mp4", ok=False).stderr


@pytest.mark.parametrize(("observation", "kind"), [("state", "ram"), ("pixels", "grayscale")])
def test_plain_torch_plays_an_exported_pong_policy_as_smartpong_does(client, tmp_path, observation, kind):
    game = {"id": "pong", "observation": observation, "actions": 3, "difference": True, "envs": 8}
    (run,) = smartpong.train(tiny({"id": "a2c", "lr": 0}, game, steps=64, eval_episodes=1))
    assert kind in command("smartpong", "export", run, tmp_path / "policy.pt2").stderr
    options = repr({"obs_type": kind, "repeat_action_probability": 0})
    said = subprocess.check_output(
        [sys.executable, "-c", PLAIN_PLAYER, tmp_path / "policy.pt2", "ALE/Pong-v5", options, "100"]
    )

    real, policy, expected = (
        game_of(**game | {"id": "ALE/Pong-v5", "envs": 1, "sticky": 0, "noop_max": 0}),
        smartpong.load_policy(run),
        [],
    )
    for _ in range(100):
        action = policy(real.features(real.observe())[0])
        expected.append((0, 2, 3)[action])
        play(real, action)
    assert json.loads(said) == expected and len(set(expected)) > 1


@pytest.mark.parametrize(
    ("game", "options"),
    [
        ({"id": "CartPole-v1"}, {}),
        ({"id": "FrozenLake-v1"}, {}),
        ({"id": "ALE/Breakout-v5", "observation": "state", "max_steps": 20}, {"obs_type": "ram"}),
        ({"id": "ALE/Breakout-v5", "max_steps": 20}, {"obs_type": "grayscale"}),
    ],
)
def test_an_exported_policy_takes_the_observations_of_other_gymnasium_games(game, options, tmp_path):
    trainer = trainer_of(tiny({"id": "a2c", "hidden": [8]}, game | {"envs": 1}))
    trainer.loop.close()
    export(trainer.config, trainer.snapshot()[0], tmp_path / "policy.pt2")
    exported, env = torch.export.load(tmp_path / "policy.pt2").module(), gymnasium.make(game["id"], **options)
    observation, policy = env.reset(seed=0)[0], Policy(trainer.config, trainer.snapshot()[0])
    for _ in range(5):
        action = int(exported(torch.as_tensor(observation)))
        assert action in env.action_space if trainer.config.game.stack else action == policy(observation)
        observation = env.step(action)[0]
