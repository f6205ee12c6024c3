"""A race from its first second to its winner, and a home with many runs, driven by keys."""

import json
import re
import shutil

import pytest

import smartpong
from smartpong.access.home_client import HomeClient
from smartpong.config.run import build
from smartpong.inference import court_map
from smartpong.protocol.requests import GetMaps
from smartpong.training.preview import Preview
from smartpong_tui.widgets.chart import Chart
from smartpong_tui.widgets.court_map import CourtMap
from smartpong_tui.widgets.replay import Replay
from tests.helpers import FIXTURE, command, game_of, play, tiny, until

PONG = {"id": "pong", "envs": 64}


def test_a_race_is_followed_to_its_winner_whose_map_forms(client, drive):
    learner = tiny({"id": "qtable", "bins": {"ball_x": 1, "ball_y": 1, "ball_vy": 1}}, PONG | {"envs": 512})
    learner |= {"name": "pong-table", "steps": 200_000, "eval_episodes": 1, "eval_every": 10**9}
    chance = learner | {"name": "pong-chance", "agent": {"id": "random"}, "steps": 20_000, "pace": 100}
    table, slow = client.train({"runs": [learner | {"pace": 100}, chance]}, paused=True)

    async def script(user):
        await user.sees("pong-table", "pong-chance")
        client.resume(table)
        await user.sees("live · pong-table", "computer  0   0  table")
        client.pause(table)
        client.resume(slow)
        await user.sees("live · pong-chance")
        client.set(slow, pace=0)
        client.resume(table, pace=0)
        rows = await user.until(lambda: finished(client))
        winner = max(rows, key=lambda row: row["score"])
        await user.sees(f"{winner['name']} won with {winner['score']:.2f}", "P plays against it", "seconds")
        assert user.app.state.selected_id == winner["run_id"]

        await user.press("home")
        await user.sees("value ")
        await user.press("7")
        await user.sees("It would press", "checkpoint 21 of 21")
        shown = user.app.screen.query_one(CourtMap)
        last = shown.cells.grid.copy()
        await user.press("left_square_bracket")
        await user.sees("checkpoint 20 of 21")
        await user.press(*["left"] * 19)
        await user.sees("pong-table at step 0")
        assert (shown.cells.grid != last).any()
        await user.press("space")
        await user.sees("checkpoint 3 of 21")
        await user.press("space", "m", "c")
        await user.sees("It expects", "falling")

    drive(script, size=(80, 24))


def finished(client):
    rows = client.ls()
    return all(row["status"] == "finished" for row in rows) and rows


@pytest.mark.parametrize("observation", ["state", "pixels"])
def test_the_map_shows_what_the_agent_does_in_play(observation):
    game = game_of(id="pong", envs=1, observation=observation, sticky=0)
    mapped = court_map.observations(game.config, 1).unflatten(0, (court_map.ROWS, court_map.COLUMNS))[10, 20]
    start = court_map._court(1, 16)
    for value, own in zip(game.current, start, strict=True):
        value.copy_(own[10 * court_map.COLUMNS + 20])
    game.current.player_next.fill_(120), game.current.resistance.fill_(448_000)
    played = [play(game, 0).observation[0] for _ in range(4)][-1]
    ball = (slice(None), [0, 1, 3]) if observation == "pixels" else [0, 1, 2, 3, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15]
    assert played[ball].tolist() == mapped[ball].tolist()


def test_a_run_has_play_to_show_before_it_has_trained():
    preview = Preview(build(tiny("ppo", PONG)), {})
    first = until(preview.clip)
    second = until(lambda: (clip := preview.clip()) is not first and clip)
    assert [frame.frame for frame in first + second] == list(range(180)) and first[-1].scene != second[-1].scene


def test_an_agent_that_sees_pixels_shows_its_picture(client, drive):
    client.train(tiny("a2c", PONG | {"observation": "pixels", "size": 20, "envs": 2}, steps=10**6, pace=60))

    async def script(user):
        await user.sees("computer", "i: what it sees")
        await user.press("i")
        await user.until(lambda: "computer" not in user.text and "i: the game" in user.text)
        picture = user.app.screen.query_one(Replay).clip.scene().as_seen().pixels()
        assert picture.shape == (20, 20, 3) and set(picture.any((0, 2)).nonzero()[0]) >= {17}  # its paddle's column

    drive(script)


def test_runs_are_told_apart_renamed_tagged_and_noted_by_one_burst_of_keys(client, drive):
    for lam in (0, 0.8):
        client.train(tiny({"id": "td-lambda", "lam": lam}, name="pong-sarsa"), seed="1,2", paused=True)

    async def script(user):
        await user.sees("pong-sarsa lam=0 seed=2", "pong-sarsa lam=0.8 seed=1")
        await user.burst("home", "r", *"[b]dx", "enter", "number_sign", *"keep q", "enter", "N", *"good", "enter")
        await user.sees("[b]dx ", "Note: good", "keep q")
        await user.burst("slash", *"lam=0.8")
        await user.until(lambda: len(user.app.state.listed) == 2)
        await user.burst("escape", "n", *"snake dqn pixel")
        await user.until(lambda: "snake-dqn-pixels" in user.text and "snake-ppo" not in user.text)
        await user.burst("escape", "2")
        await user.sees("epsilon", "0.3..0.005 in 50%")
        rows = user.app.screen.query_one("ParameterList").rows
        assert not {"agent.temperature", "agent.conv", "game.show_head"} & {row["key"] for row in rows}

    drive(script, size=(80, 24))
    first, *others = client.ls()
    assert (first["name"], first["tags"], first["note"], first["status"]) == ("[b]dx", ["keep", "q"], "good", "paused")
    assert smartpong.load("runs", first["run_id"])["name"].to_pylist() == ["[b]dx"]
    command("smartpong", "tag", "pong-sarsa", "keep")
    command("smartpong", "tag", others[0]["run_id"], "keep", "--remove")
    command("smartpong", "rename", others[1]["run_id"], "a")
    found = json.loads(command("smartpong", "ls", "#KEEP", "--sort", "name", "--json").stdout)
    assert [f"{row['name']} {row['differs']}" for row in found] == ["[b]dx ", "a ", "pong-sarsa lam=0.8"]
    assert "printable" in command("smartpong", "rename", "a", " ", ok=False).stderr


def test_choices_survive_a_detach_and_games_do_not_share_an_axis(home, drive, tmp_path):
    shutil.copytree(FIXTURE, home.path)

    async def before(user):
        await user.sees("↑ 2 more")
        await user.press("home", "v", "down", "v", "down", "y", "m", *"value_l", "enter", "t")
        await user.sees("value_loss on snake")

    async def after(user):
        await user.sees("Runs · 3/7", "value_loss on snake", "log")
        state = user.app.state
        assert [run["name"] for run in state.charted()] == ["snake-reinforce", "snake-ppo", "snake-a2c"]
        assert not user.app.current_theme.dark
        metrics = await user.until(lambda: (found := user.app.screen.query_one(Chart).metrics)[1:] and found)
        assert metrics.index("eval.score") < metrics.index("entropy") < metrics.index("agent.lr")
        state.runs[state.pinned[0]]["game"] = "car"
        state.changed()
        await user.sees("1 of other games not shown")

    drive(before, size=(80, 24), memory=tmp_path / "choices.json")
    drive(after, size=(80, 24), memory=tmp_path / "choices.json")


def test_a_cancelled_filter_and_a_delete_keep_the_selection_away_from_what_is_training(client, drive):
    first, second, _ = client.train(tiny(), seed="1,2,10", paused=True)
    client.train(tiny(steps=10**6, pace=100))

    async def script(user):
        await user.sees("Runs · 4/4", "paced")
        await user.burst("home", "slash", *"zzz", "escape")
        assert user.app.state.selected_id == first
        await user.burst("slash", *"seed=1", "enter")
        assert [run["seed"] for run in user.app.state.listed] == [1, 1]
        await user.burst("slash", "backspace", "enter", "d", "y")
        await user.sees("Runs · 1/3")
        listings = user.app.state.listings
        await user.until(lambda: user.app.state.listings > listings)
        assert user.app.state.selected_id == second

    drive(script)


def test_only_the_latest_map_is_worked_on(home):
    source = HomeClient(home)
    source.ask(GetMaps("one"))
    earlier = source.mapping[1]
    source.ask(GetMaps("one", reached=5))
    later = source.mapping[1]
    source.close()
    assert earlier is not later and earlier.done and later.done


def test_health_has_the_load_of_the_time_before_it_attached(client, drive):
    until(lambda: len(client.request("status", history=True)["history"]) > 2)

    async def script(user):
        await user.press("6")
        await user.sees("CPU", "steps/s", "Disk")
        assert re.search("[▁▂▃▄▅▆▇█]{3}", user.text)

    drive(script)
