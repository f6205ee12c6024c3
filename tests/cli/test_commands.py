import json
import os
import re
import subprocess
import sys

import pytest

import smartpong
from tests.helpers import command, listed, reach, tiny

QUICK = ("compile=false", "eval_episodes=2", "device=cpu")


def test_train_then_evaluate_on_the_real_emulator_with_no_daemon(home):
    done = command("smartpong", "train", "pong-ppo", "steps=1k", "envs=8", *QUICK, "--wait")
    (run,) = done.stdout.split()
    assert re.search(rf"{run} pong-ppo is finished: score -\d+.\d+ on pong \(replica\)", done.stderr)
    command("smartpong-daemon", "stop")

    result = json.loads(command("smartpong", "eval", "pong-ppo", "--episodes", 11, "--json").stdout)
    assert result["game"] == "ALE/Pong-v5" and len(result["rewards"]) == 11 and result["std"] >= 0
    assert result["mean"] == pytest.approx(sum(result["rewards"]) / 11) and result["mean"] < -15
    stored = smartpong.load("evals").to_pandas().query("game == 'ALE/Pong-v5'")
    assert stored.reward.tolist() == result["rewards"] and stored.eval_id.nunique() == 1

    (row,) = listed()
    assert {"run_id", "name", "status", "step", "steps", "steps_per_s", "score", "device", "pid"} <= row.keys()
    assert (row["status"], row["pid"], row["steps"]) == ("finished", None, 1000)
    assert (
        "agent.lr" in command("smartpong", "show", run[:4]).stdout and run in command("smartpong-daemon", "logs").stdout
    )
    assert "cannot play snake" in command("smartpong", "eval", run, "--on", "snake", ok=False).stderr
    command("smartpong", "wait", run)
    command("smartpong", "rm", run)
    command("smartpong-daemon", "status", ok=False)
    assert listed() == []


def test_start_on_an_empty_home_queues_every_algorithm_once_and_says_how_to_attach(home):
    for _ in range(2):
        said = command(
            "smartpong-daemon", "start", env=os.environ | {"PATH": "/usr/bin", "CUDA_VISIBLE_DEVICES": ""}
        ).stdout
    attach = said.splitlines()[-1].removeprefix("Attach with: ")
    assert len(json.loads(subprocess.check_output(f"{attach} ls --json", shell=True, env={}))) == 8
    assert "is running" in command("smartpong-daemon", "status").stdout


def test_set_says_from_which_step_it_holds(client):
    (run,) = client.train(tiny(pace=1))
    reach(client, run, 256)
    assert (
        command("smartpong", "set", run, "gamma=0.5", "--at", "5k").stdout
        == f"{run}: agent.gamma = 0.5 from step 5120\n"
    )
    for words, reason in (
        (["gamma=2"], r"in \[0, 1\]"),
        (["lr=0", "gama=0"], "Did you mean 'gamma'"),
        (["hidden=8"], f"not live. Use `smartpong fork {run}"),
        (["lr=0", "--at", "1"], "--at must be"),
        (["lr"], "not KEY=VALUE"),
    ):
        assert re.search(reason, command("smartpong", "set", run, *words, ok=False).stderr)
    assert [event["key"] for event in client.show(run)["events"]] == [None, "agent.gamma"]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("smartpong train pong-pp", "Did you mean 'pong-ppo'"),
        ("smartpong train missing.toml", "no file"),
        ("smartpong train pong-ppo lr=7", r"must be in \[0, 1\]; typical"),
        ("smartpong train pong-ppo device=cuda", "needs a GPU.*device=cpu"),
        ("smartpong train pong-dqn clip=0.1", "smartpong params dqn"),
        ("smartpong resume nobody", "no run 'nobody'"),
        ("smartpong eval nobody", "smartpong ls"),
        ("smartpong params dnq", "Did you mean 'dqn'"),
        ("smartpong", "needs a terminal"),
        ("smartpong-daemon start pong-ppo nothing", "no preset or file 'nothing'"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(home, line, reason):
    done = command(*line.split(), ok=False, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    assert (
        re.search(reason, done.stderr) and done.stderr.count("\n") == 1 and not done.stdout and not home.path.exists()
    )


def test_presets_and_params_explain_themselves():
    assert re.search("pong-ppo +PPO", command("smartpong", "presets").stdout)
    assert "[cuda]" in command("smartpong", "presets", "pong-ppo").stdout
    assert (
        "agent.gamma = 0.995   (in [0, 1]; typically 0.9 to 0.999; live)"
        in command("smartpong", "params", "ppo").stdout
    )


def test_doctor_names_what_is_wrong_and_how_to_fix_it(home):
    assert re.search(r"ok +compiler", command("smartpong", "doctor").stdout)
    assert "apt install g++" in command("smartpong", "doctor", env=os.environ | {"CXX": "/nowhere/g++"}, ok=None).stdout
    assert (
        "SMARTPONG_HOME"
        in command("smartpong", "doctor", env=os.environ | {"SMARTPONG_HOME": "/dev/null/x"}, ok=False).stdout
    )


@pytest.mark.parametrize(
    ("module", "absent"),
    [
        ("smartpong", "torch numpy pyarrow pydantic"),
        ("smartpong.cli.main", "torch numpy pyarrow pydantic textual"),
        ("smartpong.service.daemon", "torch textual gymnasium"),
        ("smartpong_tui.app", "torch pyarrow pydantic"),
    ],
)
def test_light_modules_stay_light(module, absent):
    loaded = subprocess.check_output([sys.executable, "-c", f"import sys, {module}; print(*sys.modules)"], text=True)
    assert not set(absent.split()) & set(loaded.split())


def test_tab_offers_presets_files_and_runs_but_no_name_that_a_shell_would_read(client, tmp_path):
    def offers(line):
        program, *words = line.split(" ")
        asked = {f"_{program.upper().replace('-', '_')}_COMPLETE": "complete_bash", "COMP_CWORD": str(len(words))}
        return command(program, env=os.environ | asked | {"COMP_WORDS": line}, cwd=tmp_path).stdout.split()

    (tmp_path / "car-mine.toml").touch()
    runs = [client.train(tiny(name=name), paused=True)[0] for name in ("plain", "twin", "twin", "$(reboot)")]
    assert offers("smartpong eval ") == ["plain", *runs]
    assert offers("smartpong train car-") == offers("smartpong-daemon start car-") == ["car-dqn", "car-mine.toml"]
    assert offers("smartpong eval plain --ep") == ["--episodes"]
