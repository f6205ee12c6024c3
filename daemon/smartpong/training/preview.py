"""Play to watch while a run's code is compiled."""

from concurrent.futures import Future, ThreadPoolExecutor

import torch

from smartpong.config.run import RunConfig
from smartpong.core.agent import Decision
from smartpong.core.scene import LIVE_FRAMES, Frame
from smartpong.games.base import make_game
from smartpong.tensors.compiler import Compiler
from smartpong.tensors.devices import CPU
from smartpong.tensors.noise import Noise
from smartpong.training.assembly import Arrays, make_agent, make_live, prefixed, restore
from smartpong.training.replays import pack_frames, unpack_frames


class Preview:
    """The run's agent as it starts, on one env of its own, uncompiled. It plays only while someone asks for clips."""

    def __init__(self, config: RunConfig, arrays: Arrays) -> None:
        """`arrays` is the checkpoint that the run goes on from, or empty."""
        self.config = config.with_envs(1)
        self.arrays = arrays
        self.pool = ThreadPoolExecutor(1, "preview")
        self.next_clip: Future[list[Frame]] | None = None
        self.frames: list[Frame] = []
        self.steps = 0

    def _start(self) -> None:
        device = CPU.torch_device
        self.game = make_game(self.config.game, self.config.seed, device, Compiler(False))
        self.agent = make_agent(
            self.config,
            self.game.observe(),
            self.game.features,
            live=make_live(self.config, device),
            compiler=Compiler(False),
            dtype=torch.float32,
            noise=Noise(0, device),
            acts_only=True,
        )
        restore(prefixed("agent", self.agent.state()), self.arrays)
        self.generator = torch.Generator().manual_seed(self.config.seed)

    def _play(self) -> list[Frame]:
        if not self.steps:
            self._start()
        rows = []
        for _ in range(LIVE_FRAMES):
            noise = torch.rand(1 + self.game.uniforms_per_step, 1, generator=self.generator)
            decision = self.agent.act(self.game.observe(), noise[0])
            rows.append((self.game.step(decision.action, noise[1:]).render_state, *decision))
        render_states, *decisions = map(torch.stack, zip(*rows, strict=True))
        packed = pack_frames(render_states, Decision(*decisions)).tolist()
        self.steps += LIVE_FRAMES
        return unpack_frames(packed, self.steps - LIVE_FRAMES, self.game, len(self.config.game.action_names))

    def clip(self) -> list[Frame]:
        """Returns at once, with the latest clip that is ready."""
        if self.next_clip and self.next_clip.done():
            self.frames = self.next_clip.result()
            self.next_clip = None
        self.next_clip = self.next_clip or self.pool.submit(self._play)
        return self.frames
