"""A run's random numbers, drawn outside compiled code into buffers that never move."""

import zlib

import torch
from torch import Tensor


def mix(*parts: object) -> int:
    """A 32-bit seed, which is all that torch's CPU generator reads."""
    return zlib.crc32(repr(parts).encode())


class Noise:
    """The draws depend on the seed and the iteration alone, so a checkpoint needs no generator state."""

    def __init__(self, seed: int, device: torch.device, seeds_torch: bool = False) -> None:
        """`seeds_torch` also seeds torch's own generators, which a user's dropout or `torch.rand` draws from."""
        self.seeds_torch = seeds_torch
        self.seed = seed
        self.device = device
        self.generator = torch.Generator(device)
        self.uniforms: list[Tensor] = []
        self.permutations: list[Tensor] = []

    def uniform(self, *shape: int) -> Tensor:
        """A buffer of numbers in [0, 1), new at each `redraw`."""
        self.uniforms.append(torch.zeros(shape, device=self.device))
        return self.uniforms[-1]

    def permutation(self, size: int) -> Tensor:
        self.permutations.append(torch.arange(size, device=self.device))
        return self.permutations[-1]

    def redraw(self, iteration: int) -> None:
        self.generator.manual_seed(mix(self.seed, iteration))
        if self.seeds_torch:
            torch.manual_seed(mix(self.seed, iteration, "torch"))
        for buffer in self.uniforms:
            buffer.uniform_(generator=self.generator)
        for buffer in self.permutations:
            torch.randperm(len(buffer), generator=self.generator, out=buffer)
