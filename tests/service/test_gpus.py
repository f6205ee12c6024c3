"""Finding GPUs, through a stand-in for NVIDIA's driver library that has cuda.h's signatures."""

import os
import subprocess
from types import SimpleNamespace

import pynvml
import pytest
import torch

from smartpong.service import gpus, torch_build

# CUDA's order is the fastest first. NVML's, by PCI address, is the other way round.
DRIVER = r"""
#include <stdlib.h>
#include <string.h>
#include <stdio.h>
static const char *NAMES[] = {"NVIDIA A100-SXM4-40GB MIG 1g.5gb", "NVIDIA H100", "Tesla V100"};
static const size_t MEMORY[] = {5ULL << 30, 80ULL << 30, 16ULL << 30};
static const int MAJOR[] = {8, 9, 7};
static int shown[3], count;
int cuInit(unsigned flags) {
    char *listed = getenv("CUDA_VISIBLE_DEVICES");
    for (char *entry = strtok(strdup(listed ? listed : "0,1,2"), ","); entry; entry = strtok(NULL, ",")) {
        int number = entry[0] == 'G' || entry[0] == 'M' ? entry[5] - '0' : atoi(entry);
        if (number < 0 || number > 2) break;
        shown[count++] = number;
        if (entry[0] == 'M') break;
    }
    return count ? 0 : 100;
}
int cuDriverGetVersion(int *version) { *version = 12040; return 0; }
int cuDeviceGetCount(int *result) { *result = count; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = shown[ordinal]; return 0; }
int cuDeviceGetName(char *name, int size, int device) { snprintf(name, size, "%s", NAMES[device]); return 0; }
int cuDeviceGetUuid(char *uuid, int device) { memset(uuid, 255, 16); return 0; }
int cuDeviceGetUuid_v2(char *uuid, int device) { memset(uuid, device, 16); return 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = MEMORY[device]; return 0; }
int cuDeviceGetAttribute(int *value, int attribute, int device) {
    *value = attribute == 75 ? MAJOR[device] : 0;
    return attribute != 75 && attribute != 76;
}
"""
SLICE = "MIG-00000000-0000-0000-0000-000000000000"
H100 = "GPU-01010101-0101-0101-0101-010101010101"
V100 = "GPU-02020202-0202-0202-0202-020202020202"


@pytest.fixture
def driver(tmp_path, monkeypatch):
    """NVML may not read the MIG slice, as in a container."""
    compiler = ["gcc", "-shared", "-fPIC", "-x", "c", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(compiler, input=DRIVER, text=True, check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2")  # the daemon's own, which counts for nothing

    def handle(uuid):
        if uuid == SLICE:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NO_PERMISSION)
        return uuid

    monkeypatch.setattr(gpus, "_handle", handle)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetIndex", {H100: 2, V100: 1}.get)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetMemoryInfo", lambda _: SimpleNamespace(free=3, used=4, total=7))
    monkeypatch.setattr(pynvml, "nvmlDeviceGetUtilizationRates", lambda _: SimpleNamespace(gpu=50))
    gpus.visible.cache_clear()
    yield
    gpus.visible.cache_clear()


def test_a_gpu_that_nvml_cannot_read_hides_none_and_a_slice_has_its_own_memory(driver):
    assert gpus.visible(None) == (
        gpus.Gpu(0, SLICE, "NVIDIA A100-SXM4-40GB MIG 1g.5gb", 5 << 30, (8, 0), 12),
        gpus.Gpu(2, H100, "NVIDIA H100", 80 << 30, (9, 0), 12),
        gpus.Gpu(1, V100, "Tesla V100", 16 << 30, (7, 0), 12),
    )
    assert [gpus.free_memory(gpu) for gpu in gpus.visible(None)] == [None, 3, 3]
    assert [reading["name"] for reading in gpus.loads()] == ["Tesla V100", "NVIDIA H100"]


def test_the_callers_numbers_are_cudas_and_the_daemons_are_nvidia_smis(driver):
    assert [gpu.uuid for gpu in gpus.visible("1")] == [H100]
    assert [gpu.uuid for gpu in gpus.named("1")] == [gpu.uuid for gpu in gpus.named(V100[:12])] == [V100]
    assert gpus.visible("") == gpus.visible("-1") == gpus.named("7") == ()
    assert len(gpus.visible(f"{SLICE}, MIG-01")) == 2


def test_the_build_is_what_torch_says_of_itself():
    version, cuda = torch_build.installed()
    assert version == torch.__version__ and (cuda and ".".join(map(str, cuda))) == torch.version.cuda


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a real GPU")
def test_the_real_driver_agrees_with_torch():
    gpu, known = gpus.visible(os.environ.get("CUDA_VISIBLE_DEVICES"))[0], torch.cuda.get_device_properties(0)
    assert (gpu.uuid[4:], gpu.name, gpu.memory) == (str(known.uuid), known.name, known.total_memory)
    assert gpu.capability == (known.major, known.minor) and not torch_build.problem(gpu)
