"""With made-up GPUs, since placing runs needs none."""

import re

import pytest

from smartpong.core.errors import SmartPongError
from smartpong.service import gpus, torch_build
from smartpong.service.placement import Placement
from smartpong.service.registry import new_run
from smartpong.service.torch_build import Build

H100 = {"name": "H100", "memory": 80 * 10**9, "capability": [9, 0], "driver_cuda": 13}


@pytest.fixture(autouse=True)
def cards(monkeypatch):
    """Three, of which CUDA picks by number or by the start of a UUID. A test may change them."""
    cards = [H100 | {"uuid": f"GPU-{number}{number}{number}"} for number in range(3)]

    def visible(listed):
        found = [
            gpus.Gpu(number, **card | {"capability": tuple(card["capability"])}) for number, card in enumerate(cards)
        ]
        if listed is None:
            return found
        entries = filter(None, listed.split(","))
        return [gpu for entry in entries for gpu in found if entry == str(gpu.number) or gpu.uuid.startswith(entry)]

    monkeypatch.setattr(gpus, "visible", visible)
    monkeypatch.setattr(gpus, "free_memory", lambda gpu: gpu.memory)
    monkeypatch.setattr(torch_build, "installed", lambda: Build("2.16.0+cu132", (13, 2)))
    return cards


def allocations(count, callers=None, allowed=None, paced=False, cores=16, **overrides):
    placement = Placement(allowed)
    placement.cores = cores
    configs = placement.prepare(["pong-ppo"] * count, overrides, "/", callers)
    waiting = [(new_run(config, {"gpus": callers}, True), paced) for config in configs]
    return [allocation.gpu and allocation.gpu.number for _, allocation in placement.admit(waiting, [])]


def test_runs_spread_over_the_gpus_and_the_rest_wait():
    assert allocations(5, observation="pixels") == [0, 1, 2]
    assert allocations(14) == [0, 1, 2] * 4
    assert allocations(5, paced=True) == [0, 1, 2, 0, 1]
    assert allocations(5, paced=True, cores=2) == [0, 1]


def test_a_run_takes_the_gpu_with_most_free_memory_and_waits_if_none_has_enough(monkeypatch):
    monkeypatch.setattr(gpus, "free_memory", lambda gpu: (0.5e9, 3e9, 30e9)[gpu.number])
    assert allocations(9) == [2, 1, 2, 1, 2, 2]
    assert allocations(2, agent="dqn", memory="400M") == []


def test_the_callers_and_the_daemons_choices_both_hold():
    assert allocations(3, callers="2,GPU-00") == [2, 0, 2]
    assert allocations(2, callers="2,1", device="cuda:1") == [1, 1]
    assert allocations(2, callers="1,2", allowed="0,1") == [1, 1]
    assert allocations(2, callers="") == allocations(2, callers="-1") == allocations(2, device="cpu") == [None, None]


def test_threads_count_against_the_cores_and_a_large_run_goes_alone():
    assert allocations(3, device="cpu", cores=4, threads=2) == [None, None]
    assert allocations(3, device="cpu", cores=4, threads=9) == [None]


def test_a_gpu_that_is_not_there_is_refused():
    with pytest.raises(SmartPongError, match="the last GPU is cuda:2"):
        allocations(1, device="cuda:3")
    with pytest.raises(SmartPongError, match="This machine has 0, 1, 2"):
        Placement("5")


def pong_all_on(placement):
    return [(new_run(config, {}, True), True) for config in placement.prepare(["pong-all"], {}, "/", None)]


@pytest.mark.parametrize("nvml_reads_it", [True, False])
def test_pong_all_waits_its_turn_on_an_8_gb_card(cards, monkeypatch, nvml_reads_it):
    cards[:] = [cards[0] | {"memory": 8 * 10**9}]
    placement, running = Placement(), []
    placement.cores = 16
    waiting = pong_all_on(placement)
    monkeypatch.setattr(gpus, "free_memory", lambda gpu: gpu.memory - used() if nvml_reads_it else None)

    def used():
        return sum(allocation.memory for allocation in running)

    most = 0
    while waiting:
        admitted = list(placement.admit(list(waiting), running))
        waiting = [pair for pair in waiting if all(pair[0] is not run for run, _ in admitted)]
        running += [allocation._replace(allocated=True) for _, allocation in admitted]
        assert 0 < used() <= 8e9 and not list(placement.admit(waiting, running))
        most = max(most, len(running))
        running.pop(0)
    assert 5 <= most < 11 and admitted[-1][1].memory > 2.3e9 + 0.5e9  # pong-reinforce-pixels, with CUDA's own


def test_auto_leaves_a_small_learner_beside_a_game_on_the_cpu():
    def on_gpu(preset, **overrides):
        placement = Placement()
        (config,) = placement.prepare([preset], overrides, "/", None)
        return bool(placement.choices(config, None)), config.game.envs

    assert on_gpu("atari-qtable") == on_gpu("atari-ppo", observation="state", network="mlp") == (False, 32)
    assert on_gpu("atari-qtable", device="cuda") == (True, 32)
    assert (
        on_gpu("atari-ppo") == on_gpu("atari-ppo", observation="state", network="mlp", hidden="512,512") == (True, 32)
    )


def test_a_preset_that_asks_for_9_cores_takes_what_there_is():
    placement = Placement()
    placement.cores = 4
    (config,) = placement.prepare(["atari-ppo"], {}, "/", None)
    ((_, allocation),) = placement.admit([(new_run(config, {}, True), False)], [])
    assert (config.cores, allocation.threads, config.within(allocation.threads).game.emulator_threads) == (9, 4, 4)


@pytest.mark.parametrize(
    ("build", "capability", "driver_cuda", "expected"),
    [
        ("2.16.0+cu132", (9, 0), 13, None),
        ("2.16.0+cu132", (7, 5), 13, None),
        ("2.14.0+cu126", (6, 0), 12, None),
        ("2.14.0+cu126", (8, 9), 13, None),
        ("2.16.0+cu132", (8, 0), 12, r"CUDA 13, and the driver stops at CUDA 12\. Install torch 2.14.0\+cu126"),
        ("2.16.0+cu132", (7, 0), 13, r"capability 7.0\. Install torch 2.14.0\+cu126"),
        ("2.11.0+cu128", (6, 0), 12, r"capability 6.0\. Install torch 2.14.0\+cu126"),
        ("2.14.0+cu126", (12, 0), 13, r"capability 12.0\. Install torch 2.16.0\+cu132"),
        ("2.16.0+cu132", (12, 0), 12, r"driver to 580 or later, install torch 2.16.0\+cu132"),
        ("2.16.0+cu132", (7, 0), 11, r"driver to 525 or later, install torch 2.14.0\+cu126"),
        ("2.16.0+cu132", (3, 7), 11, "No torch"),
        ("2.13.0+cpu", (9, 0), 13, r"without CUDA\. Install torch 2.16.0\+cu132"),
    ],
)
def test_a_gpu_that_torch_cannot_use_is_left_alone_with_advice(
    cards, monkeypatch, build, capability, driver_cuda, expected
):
    cuda = (int(build[-3:-1]), int(build[-1])) if "+cu" in build else None
    monkeypatch.setattr(torch_build, "installed", lambda: Build(build, cuda))
    cards[:] = [cards[0] | {"capability": capability, "driver_cuda": driver_cuda}]
    placement = Placement()
    if expected is None:
        assert allocations(1) == [0] and not placement.warning(None)
        return
    assert allocations(1) == [None] and re.search(expected, placement.warning(None))
    assert placement.prepare(["pong-ppo"], {}, "/", None) == placement.prepare(["pong-ppo"], {}, "/", "")
    for refused in (lambda: allocations(1, device="cuda"), lambda: Placement("0")):
        with pytest.raises(SmartPongError, match=expected):
            refused()


def test_an_old_gpu_beside_a_new_one_keeps_its_number(cards):
    cards[0]["capability"] = (6, 1)
    assert allocations(3) == [1, 2, 1] and allocations(1, device="cuda:1") == [1] and not Placement().warning(None)
