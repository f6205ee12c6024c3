"""Gives this process the fake GPU. Its modules are patched as they load, so a daemon still loads no torch.

The settings are the fields of a `Gpu`, and `fault`: see `cuda.install`.
"""

import importlib.machinery
import json
import os
import sys

SETTINGS = json.loads(os.environ["FAKE_GPU"])
FAULT = SETTINGS.pop("fault", None)
CARD = {"uuid": "GPU-fake", "name": "fake GPU", "memory": 80 * 10**9, "capability": [9, 0], "driver_cuda": 13}


def patch_gpus(module):
    module._ask_cuda = lambda listed: [CARD | SETTINGS]


def patch_torch_build(module):
    module.installed = lambda: module.Build("2.16.0+cu132", (13, 2))


def patch_compiler(module):
    module.missing_tool()  # sets the cache's folder, which importing Inductor would otherwise choose
    from tests.fake_gpu import cuda

    cuda.install(setattr, FAULT)


PATCHES = {
    "smartpong.service.gpus": patch_gpus,
    "smartpong.service.torch_build": patch_torch_build,
    "smartpong.tensors.compiler": patch_compiler,
}


class Loader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module):
        super().exec_module(module)
        PATCHES[module.__name__](module)


class Finder:
    def find_spec(self, name, path, target=None):
        if name not in PATCHES:
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        spec.loader = Loader(name, spec.origin)
        return spec


sys.meta_path.insert(0, Finder())
