"""The dashboard, driven by keys against a real daemon."""

import os
import re
import shutil
import signal

import pytest

import smartpong
from smartpong.access.launch import launch
from smartpong.store import checkpoints
from smartpong_tui.widgets.chart import Chart
from smartpong_tui.widgets.parameters import ParameterList
from smartpong_tui.widgets.replay import Replay
from smartpong_tui.widgets.run_list import RunList
from smartpong_tui.widgets.top_bar import VIEWS
from tests.helpers import FIXTURE, command, reach, same_arrays, tiny

LONG = {"steps": 10**6, "pace": 1500}
BRAILLE = re.compile("[\u2801-\u28ff]")


def edits(client, run):
    return [(event["key"], event["value"]) for event in client.show(run)["events"] if event["kind"] == "edit"]


@pytest.mark.parametrize("view", VIEWS)
def test_every_key_works_in_every_view(view, client, drive):
    client.wait(*client.train(tiny(steps=256)))

    async def script(user):
        await user.sees("finished")
        await user.press(str(VIEWS.index(view) + 1))
        screen = user.app.screen
        for key, (_, binding, *_) in screen.active_bindings.items():
            if key != "ctrl+c" and not binding.action.startswith(("quit", "view")):
                await user.press(key, "escape", str(VIEWS.index(view) + 1))
                await user.until(lambda: user.app.screen is screen)
        await user.press("f")
        await user.sees("Branch snake-ppo")

    drive(script)


def test_a_panel_that_closes_while_it_waits_for_an_answer_raises_nothing(client, drive):
    client.train(tiny(), paused=True)

    async def script(user):
        await user.press("2")
        await user.sees("gamma")
        panel = user.app.screen.query_one(ParameterList)

        async def close_meanwhile(*_):
            await panel.remove()
            panel.notify_style_update()

        panel.details.update = close_meanwhile
        await user.until(lambda: not panel.is_attached)
        await user.press("6")
        await user.sees("CPU")

    drive(script)


def test_setting_lr_to_0_freezes_the_weights_from_the_step_that_it_reports(client, shared_home, drive):
    (run,) = client.train(tiny(steps=20_000, pace=800))

    async def script(user):
        await user.until(lambda: BRAILLE.search(user.text) and "live · snake-ppo" in user.text)
        await user.press("enter")
        await user.sees("In [0, 1], typically", "The learning rate")
        await user.press("enter", "7")
        await user.sees("must be in [0, 1]")
        await user.press("enter", "backspace")
        await user.enter("0")
        step = int((await user.until(lambda: re.search(r"lr = 0 from step ([\d,]+)", user.text)))[1].replace(",", ""))
        await user.sees("paced: g lifts", "Edits: 0 at")
        await user.press("g")

        (twin,) = client.train(tiny(steps=20_000, pace=0), paused=True)
        client.set(twin, lr=0, at=step - 256)
        client.resume(twin)
        client.wait(run, twin)
        weights = {
            at: {
                name: array for name, array in checkpoints.load(shared_home, run, at).state.items() if "network" in name
            }
            for at in checkpoints.paths(shared_home, run)
        }
        final = weights[max(weights)]
        assert {at: same_arrays(arrays, final) for at, arrays in weights.items()} == {at: at >= step for at in weights}
        assert not same_arrays(final, {name: checkpoints.fetch(shared_home, twin).state[name] for name in final})
        assert {"step": step, "key": "agent.lr", "value": "0.0"} in smartpong.load(
            "events", run, columns=["step", "key", "value"]
        ).to_pylist()

    drive(script)


def test_nudging_undoing_and_the_offer_of_a_fork(client, drive):
    (run,) = client.train(tiny(**LONG))
    reach(client, run, 500)

    async def script(user):
        await user.press("2")
        await user.sees("gamma")
        await user.press("down", "minus")
        await user.sees("0.99375")
        await user.press("up", "plus")
        await user.until(lambda: len(edits(client, run)) == 2)
        await user.press("u")
        await user.until(lambda: len(edits(client, run)) == 3)
        await user.press("u")
        await user.until(lambda: edits(client, run)[3:] == [("agent.gamma", "0.995")])
        assert re.fullmatch(r'\{"start": 0\.012\d+, "end": 0\.0\}', edits(client, run)[1][1])
        assert re.fullmatch(r'\{"start": 0\.009\d+, "end": 0\.0\}', edits(client, run)[2][1])

        await user.press(*["down"] * 9)
        await user.sees("Games played at once")
        await user.press("enter")
        await user.enter("8")
        await user.sees("game.envs is not live. Fork")
        await user.press("y")
        await user.sees("snake-ppo game.envs=8", "Runs · 2/2")
        await user.press("5")
        await user.until(lambda: re.search(r"game.envs +8 +16", user.text))
        assert "agent.lam" not in user.text

    drive(script)


def test_starting_pausing_forking_stopping_and_deleting(client, drive):
    async def script(user):
        await user.sees("No runs yet", "Press n")
        await user.press("n")
        await user.sees("pong-ppo")
        await user.enter("lr=9")
        await user.sees("must be in [0, 1]")
        await user.press("ctrl+u", "tab", "space")
        await user.sees("[x] Paced")
        await user.enter("envs=8 compile=false device=cpu 'name=[b]x[/] :)'")
        await user.sees("[b]x[/] :)", "paced")
        run = client.ls()[0]["run_id"]
        assert reach(client, run, 1)["pace"] == 500_000
        await user.press("p")
        await user.sees("paused")
        await user.press("f")
        await user.press(*"gamma=0.5")
        for _ in range(2):
            user.app.simulate_key("enter")
        await user.sees("[b]x[/] :) gamma=0.5", "Runs · 2/2")
        await user.press("x")
        await user.sees("stopped")
        await user.press("d", "enter")
        assert len(client.ls()) == 2
        await user.press("d")
        await user.sees("Delete [b]x[/]")
        await user.press("y")
        await user.sees("Runs · 1/1")
        await user.press("p")
        await user.until(lambda: client.show(run)["status"] == "running")

    drive(script)


def test_filtering_sorting_pinning_following_and_the_mouse(client, drive):
    for name in ("cherry", "apple", "banana"):
        client.train(tiny(name=name), paused=True)

    async def script(user):
        def names():
            return [run["name"] for run in user.app.state.listed]

        await user.sees("Runs · 3/3")
        await user.press("o", "o")
        assert names() == ["apple", "banana", "cherry"]
        await user.pilot.click(RunList, offset=(5, 2))
        await user.press("v", "end")
        assert [run["name"] for run in user.app.state.charted()] == ["cherry", "apple"]
        await user.press("slash")
        await user.enter("AN")
        await user.sees("filter: AN")
        assert names() == ["banana"]
        await user.press("slash", "backspace", "enter", "w")
        client.train(tiny(name="damson"), paused=True)
        await user.until(lambda: user.app.state.selected["name"] == "damson")
        await user.pilot.click(offset=(55, 0))
        await user.sees("Memory", "GB free")
        await user.press("question_mark")
        await user.sees("Leave the dashboard")
        await user.press("escape", "ctrl+p", *"theme")
        await user.sees("Light or dark")
        await user.press("enter")
        await user.until(lambda: not user.app.current_theme.dark)

    drive(script)


def test_curves_and_replays(client, drive):
    runs = [client.train(tiny(seed=seed, steps=30_000))[0] for seed in (1, 2)]
    client.wait(*runs)

    async def script(user):
        await user.sees("A snake-ppo x2")
        chart, replay = user.app.screen.query_one(Chart), user.app.screen.query_one(Replay)
        assert "band" in [trace.kind for trace in chart.plot.traces]
        await user.press("b", "s", "m")
        await user.press(*["down"] * chart.metrics.index("entropy"), "enter", "y", "a", "a")
        await user.sees("entropy on snake", "log · smoothed · episodes", "B snake-ppo seed=2")
        await user.press("a", "left", "left", "z", "z")
        await user.sees("zoomed", "k steps")
        await user.until(lambda: chart.plot.traces[-1].x[0] > 20_000)
        await user.press("0")
        await user.until(lambda: chart.plot.traces[-1].x[0] < 1000)

        await user.press("left_square_bracket", "left_square_bracket")
        await user.sees("step 27.1k")
        await user.press("comma", *["less_than_sign"] * 10, "full_stop", "full_stop", "right_curly_bracket")
        await user.sees("paused · x2 · probability", "straight")
        assert replay.clip.position == 2
        await user.press("space")
        await user.until(lambda: replay.clip.position > 3)
        await user.press("4")
        await user.sees("step 1.54k", "step 30.2k")
        await user.press("v", "up", "e")
        await user.sees("Evaluating")
        await user.sees("At step 30.2k it scores", "snake size=5 patience=1 · step 30.2k")
        assert [one.clip.run_id for one in user.app.screen.query(Replay)] == runs[::-1]
        await user.press("3")
        await user.sees("value_loss", "entropy", "Metrics of snake-ppo")

    drive(script)


def test_it_says_when_the_daemon_goes_and_reconnects_and_shows_why_a_run_failed(home, drive):
    client = launch(home)[0]
    (run,) = client.train(tiny(**LONG))
    reach(client, run, 500)

    async def script(user):
        await user.sees("paced")
        os.kill(client.greeting["pid"], signal.SIGKILL)
        await user.sees("no daemon", "interrupted")
        command("smartpong", "stop", run)
        await user.sees("stopped")
        with launch(home)[0] as again:
            again.resume(run)
            await user.sees("paced: g lifts")
            again.train(tiny({"id": "td-lambda", "optimizer": "sgd", "lr": 1, "max_grad_norm": 0, "layer_norm": False}))
        await user.sees("paused !")
        await user.press("down", "enter")
        await user.sees("Training diverged")

    drive(script)


def test_a_read_only_watcher_changes_nothing(client, drive):
    (run,) = client.train(tiny(), paused=True)

    async def script(user):
        await user.sees("read-only")
        await user.press(*"pxdfeng", "2")
        await user.sees("gamma")
        await user.press("plus", "enter")
        assert "Pause" not in user.text and len(user.app.screen_stack) == 1 and len(client.show(run)["events"]) == 1

    drive(script, read_only=True)


def test_a_thousand_changes_cause_a_few_repaints(client, drive, monkeypatch):
    (run,) = client.train(tiny(), paused=True)
    repaints = []

    async def script(user):
        await user.sees("paused")
        runs = user.app.screen.query_one(RunList)
        monkeypatch.setattr(runs, "refresh", lambda *regions, **_: repaints.append(regions))
        for rate in range(1000):
            client.set(run, lr=rate / 1000)
            user.app.state.changed()
        await user.until(lambda: user.app.state.version == client.request("ls")["version"])

    drive(script)
    assert len(repaints) < 10


@pytest.mark.parametrize(("size", "plain"), [((80, 24), False), ((200, 60), False), ((80, 24), True)])
def test_the_screens_of_a_stored_home_look_as_recorded(home, drive, size, plain):
    shutil.copytree(FIXTURE, home.path)

    async def script(user):
        await user.sees("no daemon")
        await user.press("home")
        for key, view in enumerate(("watch", "params", "metrics", "replays", "compare", "health"), 1):
            await user.press(str(key))
            if replays := user.app.screen.query(Replay):
                await user.until(
                    lambda: all(one.clip and one.clip.run_id == user.app.state.selected_id for one in replays)
                )
                await user.press("comma", *["less_than_sign"] * 10)
            await user.matches(f"{view}-{size[0]}{'-ascii' * plain}")
            assert user.text.isascii() == plain
        await user.pilot.resize_terminal(31, 9)
        await user.press(*"123456")
        await user.pilot.resize_terminal(*size)
        await user.matches(f"health-{size[0]}{'-ascii' * plain}")

    drive(script, size, ascii_only=plain)
