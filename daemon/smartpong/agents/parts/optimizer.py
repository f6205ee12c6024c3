"""SGD, RMSProp, Adam and Muon over a network's flat weight vector.

torch.optim cannot take a weight decay as a tensor or skip a step without asking the host, which live edits and CUDA
graphs need. A test holds these to its results.
"""

import math
from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional

from smartpong.agents.parts.network import Network
from smartpong.tensors.devices import Device

BETA1 = 0.9
BETA2 = 0.99
EPS = 1e-5
MUON_BETA = 0.93
MUON_GAIN = 0.35  # the size of its steps beside Adam's
NEWTON_SCHULZ = 3.4445, -4.775, 2.0315
SMALL_MATRIX = 1 << 13  # weights: below this, a CPU takes longer to set up a bfloat16 product than to do it in float32
MAX_PADDED_SIDE = 256  # up to here, a GPU takes longer to launch a product than to do it


def bias_correction(beta: float, count: Tensor) -> Tensor:
    """1 / (1 - beta ** count). Inductor would take that power again for each weight, and takes an exponential once."""
    return 1 / (1 - (count * math.log(beta)).exp())


def orthogonalise(matrix: Tensor, dtype: torch.dtype) -> Tensor:
    """The matrix with all its singular values brought near to 1."""
    a, b, c = NEWTON_SCHULZ
    tall = len(matrix) > matrix.shape[1]
    wide = (matrix.T if tall else matrix) / matrix.norm().clamp(min=1e-7)
    wide = wide.to(dtype if matrix.numel() >= SMALL_MATRIX else torch.float32)
    for _ in range(5):
        gram = wide @ wide.T
        wide = torch.addmm(wide, torch.addmm(gram, gram, gram, beta=b, alpha=c), wide, beta=a)
    return (wide.T if tall else wide).float()


def orthogonalise_as_batch(matrices: list[Tensor], dtype: torch.dtype) -> list[Tensor]:
    """`orthogonalise` for each, in as many products as one takes. Padding with zeros changes no singular value."""
    rows = max([matrix.shape[0] for matrix in matrices])
    columns = max([matrix.shape[1] for matrix in matrices])
    padded = [functional.pad(matrix, (0, columns - matrix.shape[1], 0, rows - len(matrix))) for matrix in matrices]
    results = torch.vmap(orthogonalise, in_dims=(0, None))(torch.stack(padded), dtype)
    return [results[index, : len(matrix), : matrix.shape[1]] for index, matrix in enumerate(matrices)]


class Optimizer:
    def __init__(self, kind: str, network: Network, live: Mapping[str, Tensor], device: Device) -> None:
        self.kind = kind
        self.network = network
        self.weights = network.weights
        self.live = live
        self.device = device
        self.mean = torch.zeros_like(self.weights)
        self.square = torch.zeros_like(self.weights)
        self.count = torch.zeros((), dtype=torch.int64, device=self.weights.device)

    def _muon(self, momentum: Tensor, adam: Tensor) -> Tensor:
        """Muon (Jordan et al., 2024) moves a hidden layer equally far in every direction. The rest follow Adam."""
        layers = self.network.named(momentum)
        names = self.network.hidden_matrices
        matrices = [layers[name].flatten(1) for name in names]
        small = all(max(matrix.shape) <= MAX_PADDED_SIDE for matrix in matrices)
        if self.device.asynchronous and small and len(matrices) > 1:
            directions = orthogonalise_as_batch(matrices, self.network.dtype)
        else:
            directions = [orthogonalise(matrix, self.network.dtype) for matrix in matrices]
        parts = self.network.named(adam)
        for name, direction in zip(names, directions, strict=True):
            parts[name] = direction * (MUON_GAIN * max(direction.shape) ** 0.5)
        return self.network.flat(parts)

    def step(self, gradient: Tensor, when: Tensor | None = None) -> Tensor:
        """Descends, unless `when`, a 0-d flag, is false. Returns the gradient's norm before clipping."""
        norm = gradient.norm()
        limit = self.live["max_grad_norm"]
        gradient = gradient * torch.where(limit > 0, (limit / (norm + 1e-6)).clamp(max=1), 1)
        count = self.count + 1
        beta = MUON_BETA if self.kind == "muon" else BETA1
        mean = self.mean.lerp(gradient, 1 - beta)
        square = self.square.lerp(gradient * gradient, 1 - BETA2)
        if self.kind == "sgd":
            direction = gradient
        elif self.kind == "rmsprop":
            direction = gradient / (square.sqrt() + EPS)
        else:
            direction = mean * bias_correction(beta, count) / ((square * bias_correction(BETA2, count)).sqrt() + EPS)
        if self.kind == "muon":
            direction = self._muon(gradient.lerp(mean, beta), direction)
        weights = self.weights - self.live["lr"] * (direction + self.live["weight_decay"] * self.weights)
        for old, new in ((self.weights, weights), (self.mean, mean), (self.square, square), (self.count, count)):
            old.copy_(new if when is None else torch.where(when, new, old))
        return norm

    def state(self) -> dict[str, Tensor]:
        mean = self.network.flat_state("optimizer.mean", self.mean)
        square = self.network.flat_state("optimizer.square", self.square)
        return mean | square | {"optimizer.count": self.count}
