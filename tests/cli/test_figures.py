"""Every figure that the commands show, against values worked out another way."""

import json
import re
import tomllib
from pathlib import Path

import numpy as np
import pandas
import pytest
import scipy.stats
import tomli_w
import torch

import smartpong
from smartpong import SmartPongError
from smartpong.config.edits import changed
from smartpong.config.tables import evaluation_game
from smartpong.core import stats
from smartpong.core.numbers import compact, duration
from smartpong.service.placement import Placement
from smartpong.store.curves import average, thin
from smartpong.tensors.compiler import Compiler
from smartpong.training.evaluation import evaluate, evaluate_by_points
from tests.helpers import command, config_of, listed, tiny, train, trainer_of

SHORT_PONG = {"id": "pong", "envs": 8, "frameskip": 8}


def table_of(text):
    return [re.split(" {2,}", line.strip()) for line in text.splitlines() if "  " in line]


def raw(home, table):
    return pandas.read_parquet(home.path / table)


def own_evaluations(home):
    """The mean score by run and step."""
    evals = raw(home, "evals")
    return evals[~evals.eval_id.str.startswith("eval-")].groupby(["run_id", "step"]).score.mean()


def t_interval(scores):
    return scipy.stats.ttest_1samp(scores, 0).confidence_interval()


def write_sweep(table, **sweep):
    Path("sweep.toml").write_text(tomli_w.dumps(table | {"sweep": sweep}))
    return "sweep.toml"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_ls_report_and_the_leaderboard_agree_with_the_raw_tables(client, shared_home):
    file = write_sweep(tiny("qtable", eval_episodes=10, eval_every=1024), seeds="1..3", grid={"gamma": [0.5, 0.9]})
    board = table_of(command("smartpong", "sweep", file, "--wait").stdout)[1:]
    curves, runs = own_evaluations(shared_home), raw(shared_home, "runs").set_index("run_id")
    final, metrics = curves.groupby("run_id").last(), raw(shared_home, "metrics")
    assert curves.groupby("run_id").size().tolist() == [8] * 6

    for run_id, _, _, steps, speed, score, *_ in table_of(command("smartpong", "ls").stdout)[1:]:
        last = metrics[metrics.run_id == run_id].sort_values("step").iloc[-1]
        assert (steps, speed) == ("8.19k/8.19k", compact(last.step / last.seconds))
        assert score.rstrip("*") == f"{final[run_id]:.2f}"

    means = final.groupby(runs.name).mean().sort_values(ascending=False)
    assert [(row[1], row[2].rstrip("*")) for row in board] == [(name, f"{means[name]:.2f}") for name in means.index]

    outs = [word for kind in ("csv", "md", "pdf", "svg") for word in ("--out", f"report.{kind}")]
    header, *rows = table_of(command("smartpong", "report", "--target", 1.5, *outs).stdout)
    written = pandas.read_csv("report.csv").set_index("config")
    assert [row[0] for row in rows] == list(means.index)
    for name, seeds, mean, interval, *_, reached, steps, seconds in rows:
        ids = runs.index[runs.name == name]
        low, high = t_interval(final[ids])
        firsts = [curves[run][curves[run] >= 1.5].index.min() for run in ids]
        times = [
            metrics[(metrics.run_id == run) & (metrics.step == step)].seconds.max()
            for run, step in zip(ids, firsts, strict=True)
        ]
        assert (seeds, mean, interval) == ("3", f"{means[name]:.2f}", f"{low:.2f} to {high:.2f}")
        assert (reached, steps, seconds) == ("3 of 3", compact(np.median(firsts)), duration(np.median(times)))
        assert written.loc[name, ["score", "score_low", "score_high"]].tolist() == pytest.approx(
            [means[name], low, high]
        )
        assert f"| {name} | 3 | {mean} | {interval} |" in Path("report.md").read_text()
    assert header[0] == "Config" and b"/Type3" not in Path("report.pdf").read_bytes()
    assert "Greedy evaluation" in Path("report.svg").read_text() and "Training play" in Path("report.svg").read_text()

    tidy = smartpong.load("curves").to_pandas()
    evaluated = tidy[tidy.kind == "evaluation"].set_index(["run_id", "step"]).sort_index()
    pandas.testing.assert_series_equal(evaluated.score, curves)
    assert set(zip(tidy["agent.gamma"], tidy.seed, strict=True)) == {(g, s) for g in (0.5, 0.9) for s in (1, 2, 3)}
    command("smartpong", "export", "sweep", "board/")
    assert {folder.name for folder in Path("board").iterdir()} == set(runs.index)


def test_emulator_scores_keep_the_runs_rules_and_appear_wherever_scores_do(client, shared_home, drive):
    runs = smartpong.train(tiny("random", SHORT_PONG, steps=128, eval_episodes=1, name="two"), seed=range(1, 3))
    assert [row["emulator_score"] for row in client.ls()] == [None, None]
    said = command("smartpong", "eval", *runs, "--episodes", 3).stdout
    played = raw(shared_home, "evals").query("game == 'ALE/Pong-v5'")
    means = played.groupby("run_id").score.mean()
    assert played.length.max() < 750  # at the emulator's own skip of 4, no game is this short
    assert f"frameskip=8: mean {means.mean():.2f} over 2 seeds" in said.splitlines()[-1]
    assert {row["run_id"]: row["emulator_score"] for row in client.ls()} == pytest.approx(means.to_dict())
    assert table_of(command("smartpong", "ls").stdout)[1][7] == f"{means[runs[0]]:.2f}"
    assert ["real emulator", f"{means[runs[0]]:.2f}"] in table_of(command("smartpong", "show", runs[0]).stdout)
    header, row = table_of(command("smartpong", "report").stdout)
    assert row[header.index("Real emulator")] == f"{means.mean():.2f}"

    async def script(user):
        await user.sees("emulator", f"{means[runs[1]]:.2f}")

    drive(script)


@pytest.mark.parametrize(
    ("own", "moved_to", "rules"),
    [
        ({"id": "pong", "frameskip": 2, "sticky": 0}, "ALE/Pong-v5", (2, 0)),
        ({"id": "pong"}, "PongNoFrameskip-v4", (None, None)),
        ({"id": "PongNoFrameskip-v4"}, "pong", (1, 0)),
        ({"id": "ALE/Pong-v5", "frameskip": 3}, "pong", (3, 0.25)),
    ],
)
def test_a_runs_rules_go_with_it_to_another_pong(own, moved_to, rules):
    config = config_of(tiny(game=own))
    for game in (evaluation_game(config, moved_to, Path.cwd()), changed(config, {"game": moved_to})[0].game):
        assert (game.frameskip, game.sticky) == rules


@pytest.mark.parametrize("seeds", [2, 3, 5])
def test_the_interval_covers_what_it_says(seeds):
    intervals = [stats.mean_interval(scores) for scores in np.random.default_rng(0).normal(7, 3, (4000, seeds))]
    assert np.mean([low <= 7 <= high for low, high in intervals]) == pytest.approx(0.95, abs=0.012)


@pytest.mark.parametrize(
    "game", [{"id": "MountainCar-v0", "envs": 4}, {"id": "CartPole-v1", "envs": 4}, {"id": "snake", "envs": 4}]
)
def test_the_estimate_lies_among_the_scores_that_happened(game):
    trainer, scores, checked = trainer_of(tiny("random", game)), [], 0
    for _ in range(40):
        report = train(trainer, 1)
        scores += report.episodes["score"].tolist()
        if "estimate" in report.metrics:
            assert min(scores) - 1e-9 <= report.metrics["estimate"] <= max(scores) + 1e-9
            checked += 1
    assert checked > 20


@pytest.mark.parametrize(("limit", "is_cut"), [(30_000, False), (200, True)])
def test_the_score_by_points_is_near_that_of_whole_games(limit, is_cut, monkeypatch):
    for module in ("games", "config.games"):
        monkeypatch.setattr(f"smartpong.{module}.classic.MAX_STEPS", limit)
    config = config_of(tiny("random", {"id": "classic", "envs": 300, "paddle_size": 60}))
    whole = evaluate(config, {}, config.game, 0, Compiler(False)).episodes
    by_points = evaluate_by_points(config, {}, 1, Compiler(False), lambda steps: False).episodes
    assert by_points["score"][0] == pytest.approx(whole["score"].mean(), rel=0.1, abs=0.2)
    assert by_points["truncated"][0] == whole["truncated"].all() == is_cut


def test_every_kept_checkpoint_is_evaluated_and_best_takes_the_best_on_other_games(client, shared_home):
    (run,) = smartpong.train(tiny("qtable", steps=40_960))
    curve = own_evaluations(shared_home)[run]
    assert list(curve.index) == [2048 * part for part in range(1, 21)]
    assert client.request("history", run=run, names=["eval.score"])["series"]["eval.score"] == [
        list(curve.index),
        pytest.approx(list(curve)),
    ]
    result = json.loads(command("smartpong", "eval", run, "--best", "--episodes=4", "--json").stdout)
    games = raw(shared_home, "evals").query(f"step == {result['step']}").groupby("eval_id").length.apply(tuple)
    assert curve[result["step"]] == curve.max() and len(set(games)) == 2


def test_on_a_gymnasium_game_evaluation_keeps_to_its_budget_and_cut_games_are_flagged(client, shared_home):
    (run,) = smartpong.train(tiny("random", {"id": "MountainCar-v0", "envs": 8}, steps=20_480, eval_episodes=100))
    played = raw(shared_home, "evals").groupby("step").length.sum()
    assert len(played) > 2 and played.iloc[:-1].sum() <= 0.25 * 20_480 and 2000 < played.iloc[-1] <= 0.25 * 20_480
    shown = command("smartpong", "ls")
    assert "-200.00*" in shown.stdout and "time limit" in shown.stderr
    for words in (["show", run], ["eval", run, "--episodes=2"]):
        assert "a time limit cut 100% of the games" in command("smartpong", *words).stdout
    header, row = table_of(command("smartpong", "report").stdout)
    assert row[header.index("Cut by time")] == "100%"
    for words in (["report", "--target=-100"], ["eval", run, "--best", "--episodes=1"]):
        assert "were not evaluated" in command("smartpong", *words).stderr


def test_an_edited_trial_cannot_win(client, shared_home):
    file = write_sweep(tiny("qtable", pace=100, seed=7), grid={"lr": [0, 1e-9]})
    group = command("smartpong", "sweep", file).stdout.strip()
    edited, other = (row["run_id"] for row in client.ls())
    client.set(edited, lr=0.3, pace=0)
    client.set(other, pace=0)
    assert [row["seed"] for row in client.wait(group)] == [7, 7]
    board = table_of(command("smartpong", "show", group).stdout)[1:]
    assert [(row[0], row[1], row[4]) for row in board] == [("1", "lr=1e-09", "finished"), ("-", "lr=0", "edited")]
    assert tomllib.loads(shared_home.sweep(group, ".toml").read_text())["agent"]["lr"] == 1e-9
    assert smartpong.load("curves", edited)["edits"][0].as_py().startswith("agent.lr=0.3@")


def test_difficulties_are_ranked_apart_and_cannot_be_searched(client, shared_home):
    done = command("smartpong", "sweep", write_sweep(tiny("random", steps=256), grid={"size": [5, 9]}), "--wait")
    assert "On snake size=9" in done.stdout and re.findall(r"^(\d) ", done.stdout, re.M) == ["1", "1"]
    assert "no one winner" in done.stderr and not list(shared_home.path.glob("sweeps/*.toml"))
    client.rm(done.stdout.split()[0])
    file = write_sweep(tiny(), trials=2, search={"size": [5, 9]})
    assert "only find the easiest" in command("smartpong", "sweep", file, ok=False).stderr


def test_a_map_is_known_by_its_drawing(client):
    def trained(file, drawing):
        Path(file).write_text(drawing)
        return smartpong.train(
            tiny("random", {"id": "car", "envs": 4, "max_steps": 9, "map": file}, steps=128), seed=len(listed())
        )[0]

    first, *_ = trained("a.txt", "C..G"), trained("b.txt", "C..G"), trained("a.txt", "C.SG")
    report = command("smartpong", "report").stdout
    assert sorted(row[1] for row in table_of(report) if row[0] != "Config") == ["1", "2"] and report.count("map=") == 2
    assert client.show(client.fork(first, map="a.txt"))["config"]["game"]["drawing"] == ["C.SG"]


def test_nothing_is_dropped_in_silence(client):
    first, second, repeat = (smartpong.train(tiny("random", name=name, steps=256))[0] for name in "ABA")
    done = command("smartpong", "report", first, second, repeat)
    assert [row[0] for row in table_of(done.stdout)[1:]] == ["A", "B"] and f"{repeat} is left out" in done.stderr
    for twice in ({"lr": 0.1, "agent.lr": 0.2}, {"agent": "dqn", "agent.id": "ppo"}):
        with pytest.raises(SmartPongError, match="given twice"):
            client.train("pong-ppo", **twice)
    (run,) = client.train(tiny(steps=1024), paused=True)
    with pytest.raises(SmartPongError, match="last iteration begins at step 768"):
        client.set(run, at=769, lr=0)
    assert client.set(run, at=768, lr=0) == 768


@pytest.mark.parametrize(
    ("given", "seeds"), [("1..3", [1, 2, 3]), ("4,2", [4, 2]), ([0, 9], [0, 9]), ("1..2,7", [1, 2, 7])]
)
def test_several_seeds_make_several_runs(given, seeds):
    configs = Placement().prepare(["pong-ppo", "pong-a2c"], {"seed": given}, ".", "")
    assert [config.seed for config in configs] == seeds * 2
    assert [config.seed for config in Placement().prepare([tiny(seed=given)], {}, ".", "")] == seeds


@pytest.mark.parametrize("given", ["5..1", "1,1", "1..1e12", "a,b", "1..", "[", []])
def test_faulty_seeds_are_refused(given):
    with pytest.raises(SmartPongError, match=r"different seeds, as 7, 1\.\.5"):
        Placement().prepare(["pong-ppo"], {"seed": given}, ".", "")


def test_smoothing_keeps_the_mean_of_skewed_data():
    values = np.random.default_rng(0).exponential(1, 20_000)
    points = np.column_stack([np.arange(20_000)] * 3 + [values])
    x, y = average(points, 100)[:, [0, -1]].T
    assert stats.smooth(x, y, 2000) == pytest.approx(1, abs=0.06) and thin(points, 100)[:, -1].mean() > 2


@pytest.mark.parametrize("agent", ["a2c", "ppo"])
def test_kl_is_how_far_the_update_moved_the_policy(agent):
    trainer = trainer_of(tiny({"id": agent, "minibatches": 1}, precision="float32"))
    kl = train(trainer, 1).metrics["kl"]
    rollout = trainer.latest.rollout
    old = torch.distributions.Categorical(rollout.outputs[-1].T)
    new = torch.distributions.Categorical(trainer.agent.act(rollout.observation[-1], torch.zeros(16)).outputs.T)
    assert kl > 1e-5 and kl == pytest.approx(float(torch.distributions.kl_divergence(old, new).mean()), rel=0.01)


def test_dir_lists_the_api():
    assert dir(smartpong) == ["Client", "SmartPongError", "load", "load_policy", "train"]
