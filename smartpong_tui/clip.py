"""A stretch of play, and the place in it."""

import functools
import json

import numpy as np

from smartpong.core.scene import LIVE_FRAMES, Frame, Scene
from smartpong.protocol.answers import RunReplay
from smartpong_tui.picture import between

TRAIL = 3  # steps

parse = functools.lru_cache(16)(Scene.from_json)


class Clip:
    def __init__(self, run_id: str, replay: RunReplay, after: "Clip | None" = None) -> None:
        self.run_id = run_id
        self.replay = replay
        self.frames = [Frame(*frame) for frame in replay["frames"]]
        self.position = 0.0
        if self.live:
            seen = after.frames[-1].frame if after and after.live and after.run_id == run_id else -1
            fresh = sum(frame.frame > seen for frame in self.frames)
            self.position = max(0, len(self.frames) - min(fresh + 1, LIVE_FRAMES))

    @property
    def live(self) -> bool:
        return self.replay["step"] is None and bool(self.frames)

    @property
    def ended(self) -> bool:
        return self.position >= len(self.frames) - 1

    @property
    def frame(self) -> Frame:
        return self.frames[int(self.position)]

    @functools.cached_property
    def values(self) -> np.ndarray:
        """The agent's estimate at each frame. A replay of an earlier release has zeros."""
        return np.array([json.loads(frame.scene).get("value") or 0 for frame in self.frames], float)

    def earlier_scenes(self) -> list[Scene]:
        now = int(self.position)
        return [parse(frame.scene) for frame in self.frames[max(0, now - TRAIL + 1) : now + 1]]

    def move(self, frames: float) -> None:
        self.position = max(0.0, min(len(self.frames) - 1, self.position + frames))

    def scene(self) -> Scene:
        following = self.frames[min(int(self.position) + 1, len(self.frames) - 1)]
        return between(parse(self.frame.scene), parse(following.scene), self.position % 1)
