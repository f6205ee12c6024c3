"""Replay frames of env 0. They are packed into rows of numbers on the device, and unpacked only when wanted."""

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from smartpong.agents.parts.actions import is_legal
from smartpong.config.games import GameConfig
from smartpong.core.agent import Decision
from smartpong.core.game import Game
from smartpong.core.scene import Frame

CLIP_FRAMES = 300
SPARSE_CLIP_FRAMES = 1500  # some Gymnasium games are drawn only now and then


def pack_frames(render_states: Tensor, decisions: Decision) -> Tensor:
    """A row per step: the action, the value, the policy's outputs and the game's render state. Each has steps first."""
    action, outputs, value = decisions
    states = render_states.to(action.device, torch.float32)
    return torch.cat([action[:, :1].float(), value[:, :1], outputs[:, :, 0], states], 1)


def unpack_frames(rows: Sequence[Sequence[float]], first: int, game: Game, actions: int) -> list[Frame]:
    frames = []
    scenes = game.replay_scenes([row[2 + actions :] for row in rows])
    for number, (action, value, *rest), scene in zip(itertools.count(first), rows, scenes):
        if scene:
            outputs = [round(output, 4) if is_legal(output) else None for output in rest[:actions]]
            frames.append(Frame(number, scene._replace(value=round(value, 4)).to_json(), int(action), outputs))
    return frames


class RecentFrames:
    def __init__(self, game: Game, config: GameConfig) -> None:
        self.game = game
        self.actions = len(config.action_names)
        self.kept = CLIP_FRAMES if config.on_device else SPARSE_CLIP_FRAMES
        # The next frame's number and the rows before it. Replaced whole, since another thread reads it.
        self.latest: tuple[int, list[np.ndarray]] = 0, []

    def add(self, first: int, packed: Tensor) -> None:
        rows = [*self.latest[1], *packed[-self.kept :].cpu().numpy()]
        self.latest = first + len(packed), rows[-self.kept :]

    def clip(self, wanted: int = CLIP_FRAMES) -> list[Frame]:
        """The latest steps or, if none of them was drawn, all that are kept."""
        next_frame, rows = self.latest
        for length in (wanted, self.kept):
            chosen = [row.tolist() for row in rows[-length:]]
            if frames := unpack_frames(chosen, next_frame - len(chosen), self.game, self.actions):
                return frames
        return []
