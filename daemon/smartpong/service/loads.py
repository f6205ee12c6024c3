"""The machine's load, read each second, so that a dashboard can show the last minutes as soon as it attaches."""

import asyncio
import contextlib
import shutil
from collections import deque

import psutil

from smartpong.protocol.answers import Load
from smartpong.service import gpus
from smartpong.store.archive import Archive

INTERVAL = 1  # seconds
KEPT = 200


class Loads:
    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.history: deque[Load] = deque(maxlen=KEPT)

    async def read(self, cpu_load: float) -> Load:
        memory = psutil.virtual_memory()
        disk = shutil.disk_usage(self.archive.home.path)
        training = [one for one in self.archive.activity.values() if one.is_playing]
        return Load(
            cpu_load=cpu_load,
            memory_used=memory.total - memory.available,
            memory=memory.total,
            disk_free=disk.free,
            disk=disk.total,
            steps_per_s=sum(one.steps_per_s or 0 for one in training),
            gpus=await asyncio.to_thread(gpus.loads),
        )

    async def now(self) -> Load:
        """The CPU's load is a mean over the last interval."""
        return await self.read(self.history[-1]["cpu_load"] if self.history else 0)

    async def keep_reading(self) -> None:
        psutil.cpu_percent()
        while True:
            await asyncio.sleep(INTERVAL)
            with contextlib.suppress(OSError):
                self.history.append(await self.read(psutil.cpu_percent()))
