"""SGD, RMSProp and Adam over a flat weight vector.

torch.optim cannot take a weight decay as a tensor or skip a step without asking the host, which live edits and CUDA
graphs need. A test holds these to its results.
"""

from collections.abc import Mapping

import torch
from torch import Tensor

BETA1, BETA2, EPS = 0.9, 0.99, 1e-5


class Optimizer:
    def __init__(self, kind: str, weights: Tensor, live: Mapping[str, Tensor]) -> None:
        self.kind, self.weights, self.live = kind, weights, live
        self.mean = torch.zeros_like(weights)
        self.square = torch.zeros_like(weights)
        self.count = torch.zeros((), dtype=torch.int64, device=weights.device)

    def step(self, gradient: Tensor, due: Tensor | None = None) -> Tensor:
        """Descends, unless `due` is false. Returns the gradient's norm before clipping."""
        norm, limit = gradient.norm(), self.live["max_grad_norm"]
        gradient = gradient * torch.where(limit > 0, (limit / (norm + 1e-6)).clamp(max=1), 1)
        count = self.count + 1
        mean = self.mean.lerp(gradient, 1 - BETA1)
        square = self.square.lerp(gradient * gradient, 1 - BETA2)
        if self.kind == "adam":
            direction = mean / (1 - BETA1**count) / ((square / (1 - BETA2**count)).sqrt() + EPS)
        elif self.kind == "rmsprop":
            direction = gradient / (square.sqrt() + EPS)
        else:
            direction = gradient
        weights = self.weights - self.live["lr"] * (direction + self.live["weight_decay"] * self.weights)
        for old, new in ((self.weights, weights), (self.mean, mean), (self.square, square), (self.count, count)):
            old.copy_(new if due is None else torch.where(due, new, old))
        return norm

    def state(self) -> dict[str, Tensor]:
        return {"optimizer.mean": self.mean, "optimizer.square": self.square, "optimizer.count": self.count}
