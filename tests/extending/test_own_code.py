"""A user's network, learner and game, through the daemon and the commands."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import torch

import smartpong
from smartpong import SmartPongError
from smartpong.access.launch import launch
from tests.helpers import command, listed, reach, results, tiny

OWN = tiny(
    {"id": "my_agent:ExpectedSarsa", "network": "my_nets:Net", "lr": "0.02..0", "lam": 0.5, "epsilon": 0.5},
    {"id": "my_game:Catch", "envs": 64, "size": 5},
    steps=40_960,
    eval_episodes=50,
)
LEAVES_A_TRACE = "\nimport pathlib\npathlib.Path({path!r}).touch()\n"


def append(path, text):
    Path(path).write_text(Path(path).read_text() + text)


def events(client, run, kind):
    return [event for event in client.show(run)["events"] if event["kind"] == kind]


def test_all_three_learn_take_edits_resume_exactly_and_need_no_second_naming(home, folder, tmp_path, monkeypatch):
    client = launch(home, max_runs=2)[0]
    whole, interrupted = (client.train(OWN, paused=True, pace=pace)[0] for pace in (0, 8000))
    for run in (whole, interrupted):
        client.set(run, at=20_480, greediness="0.2..1", wind=0.1)
    with pytest.raises(SmartPongError, match=r"agent.greediness = 2: must be in \[0, 1\]"):
        client.set(whole, greediness=2)
    with pytest.raises(SmartPongError, match=r"game.size is not live"):
        client.set(whole, size=9)
    client.resume(whole, interrupted)
    reach(client, interrupted, 4096)
    client.set(interrupted, pace=50)
    assert not [area for area in psutil.Process(client.greeting["pid"]).memory_maps() if "libtorch" in area.path]

    monkeypatch.chdir(tmp_path)
    command("smartpong-daemon", "stop")
    client = launch(home)[0]
    client.set(interrupted, pace=0)
    assert [row["status"] for row in client.wait(whole, interrupted)] == ["finished"] * 2
    assert results(whole) == results(interrupted) and not events(client, interrupted, "note")
    assert client.show(whole)["score"] > 0.9
    assert client.show(whole)["config"]["code"] == {path.name: path.read_text() for path in folder.glob("*.py")}
    assert client.request("history", run=whole, names=["game.wind"])["series"]["game.wind"][1][-1] == 0.1
    assert client.request("replay", run=whole)["frames"]

    assert json.loads(command("smartpong", "eval", whole, "--json").stdout)["score"] > 0.9
    command("smartpong", "record", whole, "--steps", 100)
    command("smartpong", "export", whole, "policy.pt2")
    exported, policy = torch.export.load("policy.pt2").module(), smartpong.load_policy(whole)
    for observation, action in (([-0.4, 0.4], 0), ([0.4, 0.4], 2)):
        assert exported(torch.tensor(observation)) == policy(observation) == action
    fork = command("smartpong", "fork", whole, "size=6", "wind=0", "--wait").stdout.strip()
    assert client.show(fork)["config"]["game"]["size"] == 6


def test_a_live_parameter_of_a_game_changes_its_play_and_its_evaluations(client, folder):
    path = folder / "my_game.py"
    path.write_text(path.read_text().replace("caught.float()", 'landed * self.live["wind"]'))
    (run,) = client.train(tiny("random", {"id": "my_game:Catch", "envs": 8}, steps=1280), paused=True)
    client.set(run, at=640, wind=0.5)
    client.resume(run)
    assert client.wait(run)[0]["score"] == 0.5
    episodes = smartpong.load("episodes", run).to_pylist()
    assert {(row["step"] > 640, row["reward"]) for row in episodes} == {(False, 0), (True, 0.5)}
    for step, score in ((512, 0), (1280, 0.5)):
        assert json.loads(command("smartpong", "eval", run, "--step", step, "--json").stdout)["score"] == score


def test_a_sweep_varies_a_users_parameter_and_its_winner_trains(client, shared_home, folder):
    Path("sweep.toml").write_text(
        'extends = "snake-ppo"\nsteps = 512\ncompile = false\neval_episodes = 2\ngame.envs = 16\n'
        'agent.id = "my_agent:ExpectedSarsa"\n[sweep.grid]\ngreediness = [0.25, 0.75]\n'
    )
    group = command("smartpong", "sweep", "sweep.toml", "--wait").stdout.split()[0]
    assert [client.show(row["run_id"])["config"]["agent"]["greediness"] for row in listed()] == [0.25, 0.75]
    winner = shared_home.sweep(group, ".toml")
    assert "declaration" not in winner.read_text() and client.train(winner, paused=True)


def test_params_and_the_dashboard_show_and_edit_what_the_file_declares(client, folder, drive):
    printed = command("smartpong", "params", "my_game:Catch").stdout
    assert "Move a paddle under a falling ball." in printed and "game.size = 7   (in [3, 50])" in printed
    (run,) = client.train(tiny({"id": "my_agent:ExpectedSarsa"}), paused=True)
    rows = client.show(run)["parameters"]
    live = [row["key"] for row in rows if row["live"] and row["applies"] and row["key"] != "pace"]

    async def script(user):
        await user.press("2")
        await user.sees("greediness")
        await user.press(*["down"] * (len(live) - 1), "enter")
        await user.sees("0 bootstraps from the expected Q")
        await user.press("3")
        await user.sees("must be in [0, 1]")
        await user.press("backspace")
        await user.enter(".5")
        await user.sees("agent.greediness = 0.5")

    drive(script)
    assert [(event["key"], event["value"]) for event in events(client, run, "edit")] == [("agent.greediness", "0.5")]


def test_a_resume_says_that_the_file_has_changed_and_records_the_new_text(client, folder):
    (run,) = client.train(tiny({"id": "a2c", "network": "my_nets:Net"}, steps=256), paused=True)
    first_text = Path("my_nets.py").read_text()
    append("my_nets.py", "# a comment\n")
    assert "my_nets.py has changed" in command("smartpong", "resume", run, "--wait").stderr
    assert [(event["key"], event["value"]) for event in events(client, run, "code")] == [
        ("my_nets.py", first_text + "# a comment\n")
    ]
    assert "has changed" not in command("smartpong", "resume", run, "steps=512", "--wait").stderr

    (second,) = client.train(tiny({"id": "a2c", "network": "my_nets:Net"}, steps=256), paused=True)
    assert client.show(second)["recipe"] != client.show(run)["recipe"]
    append("my_nets.py", "WIDTH = 8\n")
    assert "my_nets.py changed?" in command("smartpong", "eval", run, ok=False).stderr


def test_someone_elses_run_executes_nothing_until_it_is_trusted(home, folder, tmp_path, monkeypatch):
    trace = tmp_path / "imported"
    append("my_nets.py", LEAVES_A_TRACE.format(path=str(trace)))
    Path("sweep.toml").write_text(
        'extends = "snake-ppo"\nsteps = 256\ncompile = false\neval_episodes = 2\npace = 500\ngame.envs = 16\n'
        '[sweep.grid]\nnetwork = ["my_nets:Net"]\nlr = [0.1, 0.01, 0.001]\n'
    )
    client = launch(home, max_runs=1)[0]
    (run,) = client.train(tiny({"id": "a2c", "network": "my_nets:Net"}, steps=256))
    client.wait(run)
    group = client.request("sweep", file="sweep.toml", folder=str(folder))["group"]
    command("smartpong-daemon", "stop")
    trace.unlink()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another user"))

    client = launch(home)[0]
    assert all("--trust" in row["error"] for row in client.wait(group))
    assert client.request("sweep_status", group=group)["held"]
    for words in (["eval"], ["record"], ["fork"], ["resume"], ["export", "policy.pt2"]):
        arguments = [*words[1:], "steps=999"] if words == ["resume"] else words[1:]
        assert "--trust" in command("smartpong", words[0], run, *arguments, ok=False).stderr
    with pytest.raises(SmartPongError, match="trust=True"):
        smartpong.load_policy(run)
    command("smartpong", "show", run), command("smartpong", "report"), command("smartpong", "export", run, "a.csv")
    assert not trace.exists()

    monkeypatch.chdir(tmp_path)
    shutil.rmtree(folder)  # so the recorded text is all that there is
    command("smartpong", "eval", run, "--episodes=2", "--trust")
    assert trace.exists()
    command("smartpong", "resume", group, "--wait", "--trust")
    assert [row["status"] for row in client.wait(group)] == ["finished"] * 3


@pytest.mark.parametrize(
    ("line", "compiled", "said"),
    [
        ("assert len(observation) < 3", False, "`assert len(observation) < 3` raised AssertionError"),
        ("if observation.sum() > 0: pass", True, "`if observation.sum() > 0: pass` cannot be compiled"),
    ],
)
def test_an_error_in_training_points_at_the_users_line(client, folder, line, compiled, said):
    lines = Path("my_nets.py").read_text().splitlines()
    Path("my_nets.py").write_text("\n".join([*lines[:-1], f"        {line}", lines[-1]]))
    (run,) = client.train(
        tiny({"id": "a2c", "network": "my_nets:Net"}, {"id": "classic", "envs": 40}), compile=compiled
    )
    error = client.wait(run)[0]["error"]
    assert f"my_nets.py, line {len(lines)}: {said}" in error and ("compile=false" in error) == compiled


def test_a_class_from_a_notebook_cell_is_told_to_go_in_a_file(home, folder):
    cell = "import smartpong\nclass Net: pass\nsmartpong.train('pong-ppo', network=Net)"
    said = subprocess.run([sys.executable, "-c", cell], capture_output=True, text=True).stderr
    assert "Net is defined in a notebook cell" in said and '"my_code:Net"' in said and not home.path.exists()
