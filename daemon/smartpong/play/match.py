"""One game played by a person, alone or against a trained agent."""

import math
import secrets
from collections.abc import Collection

import torch

from smartpong.config.games import GameConfig
from smartpong.core.errors import SmartPongError
from smartpong.core.playable import Players
from smartpong.core.scene import Scene
from smartpong.games.base import TensorGame, make_game
from smartpong.inference.policy import Policy
from smartpong.inference.recording import Recorder
from smartpong.tensors.compiler import Compiler
from smartpong.tensors.devices import CPU

COUNT_FROM = 3
COUNT_STEPS = 7  # that each number of the countdown lasts
MOVES = {"up": -1, "down": 1}


class Match:
    """Keys are named up, down, left, right and fire. With a `policy`, the person takes the opponent's place."""

    def __init__(
        self, config: GameConfig, policy: Policy | None = None, recorder: Recorder | None = None, rival: str = "agent"
    ) -> None:
        torch.set_num_threads(1)
        self.config = config.with_envs(1)
        game = make_game(self.config, secrets.randbits(32), CPU.torch_device, Compiler(False))
        assert isinstance(game, TensorGame)
        self.game = game
        self.policy = policy
        self.recorder = recorder
        self.speed = config.steps_per_second
        self.players = None
        if config.two_sided and not config.declaration:
            self.players = Players("you", rival, yours=0) if policy else Players("computer", "you", yours=1)
        self.over = False
        self.score = 0.0
        self._begin()
        self.scene()

    def _begin(self) -> None:
        self.idle_action = self._first_idle_action()
        self._count_down()
        if self.game.waits_for_serve():  # Pong's first step puts the paddles in their places
            self.play(())

    def _first_idle_action(self) -> int:
        """What is played while no key is held."""
        name = self.config.held_action or "stay"
        return self.config.action_names.index(name) if name in self.config.action_names else 0

    def _action(self, keys: Collection[str]) -> int:
        """The action that uses most of the held keys."""
        names = self.config.action_names
        fitting = [action for action, name in enumerate(names) if set(name.split("+")) <= set(keys)]
        action = max(fitting, key=lambda action: len(names[action]), default=self.idle_action)
        if self.config.held_action:
            self.idle_action = action
        return action

    def _count_down(self) -> None:
        self.steps_to_serve = COUNT_FROM * COUNT_STEPS if self.players else 0

    @property
    def countdown(self) -> int:
        return math.ceil(self.steps_to_serve / COUNT_STEPS)

    def play(self, keys: Collection[str]) -> None:
        """One step. After the last, the next starts a new game."""
        if self.steps_to_serve and not self.over:
            self.steps_to_serve -= 1
            if not self.game.waits_for_serve():
                return
        observation = self.game.observe()
        action = self._action(keys)
        if self.policy:
            self.game.opponent_move = sum(MOVES.get(key, 0) for key in keys)
            action = int(self.policy(self.game.features(observation)[0].numpy()))
        actions = torch.tensor([action])
        step = self.game.step(actions, torch.rand(self.game.uniforms_per_step, 1))
        if self.recorder:
            self.recorder.add(observation, actions, step)
        self.over = bool(step.done)
        self.score = -float(step.info.score) if self.policy else float(step.info.score)
        if step.terminal:
            self._count_down()
        if not step.valid:
            self._begin()

    def scene(self) -> Scene:
        scene = self.game.scene(self.game.render_state(self.game.current).tolist())
        if scene is None:
            raise SmartPongError(f"{self.config.id} has no `scene` method, so there is nothing to see.")
        return scene
