"""One game played by a person, alone or against a trained agent."""

import secrets
from collections.abc import Collection

import torch

from smartpong.config.games import GameConfig
from smartpong.core.scene import Scene
from smartpong.games.base import TensorGame, make_game
from smartpong.games.classic import Classic
from smartpong.tensors.compiler import Compiler
from smartpong.training.policy import Policy
from smartpong.training.recording import Tape


class Match:
    """Keys are named up, down, left, right and fire. With a `policy`, the person has `classic`'s left paddle."""

    def __init__(self, config: GameConfig, policy: Policy | None = None, tape: Tape | None = None) -> None:
        torch.set_num_threads(1)
        game = make_game(
            config.model_copy(update={"envs": 1}), secrets.randbits(32), torch.device("cpu"), Compiler(False)
        )
        assert isinstance(game, TensorGame)
        self.game, self.policy, self.names = game, policy, config.action_names
        self.tape, self.speed = tape, config.steps_per_second
        self.over, self.score, self.last = False, 0.0, self.names.index("right") if config.id == "snake" else 0
        self.keeps_going = config.id == "snake"

    def _action(self, keys: Collection[str]) -> int:
        """The action that uses most of the held keys."""
        fitting = [action for action, name in enumerate(self.names) if set(name.split("+")) <= set(keys)]
        self.last = max(fitting, key=lambda action: len(self.names[action]), default=self.last * self.keeps_going)
        return self.last

    def play(self, keys: Collection[str]) -> None:
        """One step. After the last, the next starts a new game."""
        action = self._action(keys)
        if self.policy and isinstance(self.game, Classic):
            self.game.rival, action = action, int(self.policy(self.game.observe()[0].numpy()))
        seen, taken = self.game.observe(), torch.tensor([action])
        step = self.game.step(taken, torch.rand(self.game.draws, 1))
        if self.tape:
            self.tape.add(seen, taken, step)
        self.over, self.score = bool(step.ended), float(step.ledger.score) * (-1 if self.policy else 1)
        if not step.valid and self.keeps_going:
            self.last = self.names.index("right")

    def scene(self) -> Scene:
        scene = self.game.scene(self.game.view(self.game.values).tolist())
        assert scene
        return scene
