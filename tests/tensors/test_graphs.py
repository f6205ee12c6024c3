import gc
import weakref

import pytest
import torch

from smartpong.tensors.compiler import triton_failure
from smartpong.tensors.devices import Cuda, is_out_of_memory
from smartpong.tensors.graphs import GraphError
from tests.fake_gpu import cuda
from tests.helpers import tiny, train, trainer_of

pytestmark = pytest.mark.gpu


def squaring(gpu):
    """A graph that uses cuBLAS, and so its stream's workspace."""
    graph = gpu.graph(lambda matrix: matrix @ matrix)
    graph(torch.zeros(256, 256, device=gpu.torch_device))
    return graph


def test_the_first_call_has_its_effect_once(gpu):
    total, memory = torch.ones(3, device=gpu.torch_device), torch.zeros(3, device=gpu.torch_device)
    graph = gpu.graph(lambda amount: total.add_(amount) + memory.add_(1), [total], [memory])
    assert graph(torch.full_like(total, 2)).tolist() == [3 + 1] * 3
    assert graph(torch.full_like(total, 10)).tolist() == [13 + 2] * 3


def test_a_graph_and_a_side_stream_outlive_more_graphs_than_torch_has_streams(gpu):
    first, side = squaring(gpu), gpu.side_stream()
    for _ in range(2 * cuda.POOL_SIZE):
        assert len({first.stream, side.stream, squaring(gpu).stream}) == 3
        torch.cuda.empty_cache()
    identity = torch.eye(256, device=gpu.torch_device)
    assert torch.equal(first(3 * identity), 9 * identity)


def test_an_old_graph_in_a_cycle_is_not_collected_during_a_capture(gpu):
    cycle = [squaring(gpu)]
    cycle.append(cycle)
    old = weakref.ref(cycle[0])
    del cycle
    collecting = []
    gpu.graph(lambda: collecting.append(gc.isenabled()))()
    assert collecting == [True, False] and gc.isenabled()
    gc.collect()
    assert old() is None


@pytest.mark.parametrize("game", [None, {"id": "CartPole-v1", "envs": 2}])
def test_a_trainers_graphs_go_with_it_and_need_no_collection(gpu, game):
    trainer = trainer_of(tiny(game=game), gpu)
    train(trainer, 1)
    graph = weakref.ref(trainer.loop.update if game else trainer.advance)
    gc.disable()
    try:
        del trainer
        assert graph() is None
    finally:
        gc.enable()


def test_state_that_is_rebound_or_kept_in_python_is_caught_and_nan_is_not(gpu):
    state = {"total": torch.zeros(2, device=gpu.torch_device), "calls": 0}

    def rebinds():
        state["total"] = state["total"] + 1
        return state["total"]

    def counts():
        state["calls"] += 1
        return state["total"] * state["calls"]

    for function in (rebinds, counts):
        with pytest.raises(GraphError, match="other results than eager code"):
            gpu.graph(function, [state["total"]])()
    assert gpu.graph(lambda: state["total"] * torch.nan)().isnan().all()


def test_a_difference_in_what_is_too_large_to_copy_is_caught(gpu):
    memory, amounts = torch.zeros(5, dtype=torch.uint8, device=gpu.torch_device), iter([1, 2])
    with pytest.raises(GraphError, match="other results"):
        gpu.graph(lambda: [memory.add_(next(amounts)), None][1], empty=[memory])()


def test_a_capture_that_waits_for_the_host_says_why(monkeypatch):
    """Only on the fake GPU, since it can spoil a real one for the rest of the process."""
    cuda.install(monkeypatch.setattr)
    with pytest.raises(GraphError, match=r"capture failed with RuntimeError: .* not permitted"):
        Cuda().graph(lambda: torch.ones(1).item())()


def test_float32_convolutions_keep_all_their_bits(gpu):
    assert not torch.backends.cudnn.allow_tf32 and not torch.backends.cuda.matmul.allow_tf32
    picture = torch.full((8, 64, 16, 16), 1 + 2**-16, device=gpu.torch_device)
    weight = torch.eye(64, device=gpu.torch_device)[:, :, None, None]
    torch.testing.assert_close(torch.conv2d(picture, weight), picture, atol=2**-20, rtol=0)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("CUDA error: out of memory\nCUDA kernel errors might be asynchronously reported", True),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", True),
        ("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", True),
        ("Triton Error [CUDA]: out of memory", True),
        ("DefaultCPUAllocator: can't allocate memory: you tried to allocate 9 bytes", True),
        ("CUDA error: an illegal memory access was encountered", False),
    ],
)
def test_each_librarys_words_for_a_lack_of_memory_are_known(message, expected):
    assert is_out_of_memory(RuntimeError(message)) == expected


def test_an_error_is_tritons_only_if_it_came_from_there():
    def raised_in(module, message):
        with pytest.raises(RuntimeError) as caught:
            exec(f"raise RuntimeError({message!r})", {"__name__": module})
        return caught.value

    assert triton_failure(raised_in("triton.runtime.build", "Failed to find C compiler"))
    assert not triton_failure(raised_in("triton.compiler.compiler", "Triton Error [CUDA]: out of memory"))
    assert not triton_failure(raised_in("smartpong.agents.dqn", "shapes differ"))
