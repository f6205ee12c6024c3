"""With made-up GPUs, since placing runs needs none."""

import pytest

from smartpong.core.errors import SmartPongError
from smartpong.service import gpus
from smartpong.service.books import new_run
from smartpong.service.placement import Placement


@pytest.fixture(autouse=True)
def _three_gpus(monkeypatch):
    monkeypatch.setattr(
        gpus, "installed", lambda: tuple(gpus.Gpu(n, f"GPU-{n}{n}{n}", "H100", 80 * 10**9) for n in range(3))
    )
    monkeypatch.setattr(gpus, "torch_has_cuda", lambda: True)
    monkeypatch.setattr(gpus, "free_memory", lambda gpu: gpu.memory)


def seats(count, callers=None, allowed=None, paced=False, cores=16, **overrides):
    placement = Placement(allowed)
    placement.cores = cores
    configs = placement.prepare(["pong-ppo"] * count, overrides, "/", callers)
    waiting = [(new_run(config, {"gpus": callers}, True), paced) for config in configs]
    return [seat.gpu and seat.gpu.number for _, seat in placement.admit(waiting, [])]


def test_runs_spread_over_the_gpus_and_the_rest_wait():
    assert seats(5, observation="pixels") == [0, 1, 2]
    assert seats(14) == [0, 1, 2] * 4
    assert seats(5, paced=True) == [0, 1, 2, 0, 1]
    assert seats(5, paced=True, cores=2) == [0, 1]


def test_a_run_takes_the_gpu_with_most_free_memory_and_waits_if_none_has_enough(monkeypatch):
    monkeypatch.setattr(gpus, "free_memory", lambda gpu: (0.5e9, 3e9, 30e9)[gpu.number])
    assert seats(9) == [2, 1, 2, 1, 2, 2]
    assert seats(2, agent="dqn", memory="400M") == []


def test_the_callers_and_the_daemons_choices_both_hold():
    assert seats(3, callers="2,GPU-00") == [2, 0, 2]
    assert seats(2, callers="2,1", device="cuda:1") == [1, 1]
    assert seats(2, callers="1,2", allowed="0,1") == [1, 1]
    assert seats(2, callers="") == seats(2, callers="-1") == seats(2, device="cpu") == [None, None]


def test_threads_count_against_the_cores_and_a_large_run_goes_alone():
    assert seats(3, device="cpu", cores=4, threads=2) == [None, None]
    assert seats(3, device="cpu", cores=4, threads=9) == [None]


def test_a_gpu_that_is_not_there_is_refused():
    with pytest.raises(SmartPongError, match="the last GPU is cuda:2"):
        seats(1, device="cuda:3")
    with pytest.raises(SmartPongError, match="This machine has 0, 1, 2"):
        Placement("5")
