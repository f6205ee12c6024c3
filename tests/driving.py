"""Driving the dashboard by keys."""

import asyncio
import os
import time
from pathlib import Path

import pytest
from textual import events

from smartpong.access.home_client import HomeClient
from smartpong.core.home import Home
from smartpong_tui.app import Dashboard

SNAPSHOTS = Path(__file__).parent / "tui" / "snapshots"


class User:
    """Presses keys and reads the screen."""

    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def text(self):
        return "\n".join(strip.text.rstrip() for strip in self.app.screen._compositor.render_strips())

    async def until(self, condition):
        deadline = time.monotonic() + 90
        while not (result := condition()):
            assert time.monotonic() < deadline, self.text
            await asyncio.sleep(0.03)
        return result

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.text for text in texts))

    async def press(self, *keys):
        await self.pilot.press(*keys)
        await self.until(lambda: self.app.typeahead.is_idle)

    async def burst(self, *keys):
        """All at once, as over a slow link."""
        for key in keys:
            self.app.post_message(events.Key(key, key if len(key) == 1 else None))
        await self.pilot.pause()
        await self.press()

    async def enter(self, text):
        await self.press(*text, "enter")

    async def matches(self, name):
        """UPDATE_SNAPSHOTS=1 records the screens anew."""
        path = SNAPSHOTS / f"{name}.txt"
        if os.environ.get("UPDATE_SNAPSHOTS"):
            await asyncio.sleep(1)
            path.write_text(self.text + "\n")
        await self.until(lambda: self.text + "\n" == path.read_text())


@pytest.fixture
def drive():
    """Runs `script(user)` in a dashboard on the current home."""

    def run(script, size=(120, 40), source=None, **options):
        async def session():
            # As App.run does, and run_test does not.
            asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)
            async with Dashboard(source or HomeClient(Home()), place="home", **options).run_test(
                size=size, notifications=True
            ) as pilot:
                await script(User(pilot))

        asyncio.run(session())

    return run
