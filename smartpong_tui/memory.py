"""What the user has chosen in the dashboard of a home, kept for the next time that they attach."""

import contextlib
import dataclasses
import hashlib
import json
from pathlib import Path
from typing import Any

from smartpong.core.errors import SmartPongError
from smartpong.core.files import whole_file
from smartpong.core.trust import state_folder
from smartpong.protocol.listing import ORDERS
from smartpong_tui.state import CHOICES, State


def file_for(place: str) -> Path:
    return state_folder() / "dashboards" / f"{hashlib.sha256(place.encode(errors='replace')).hexdigest()[:16]}.json"


class Memory:
    """Losing it costs little, so a file that cannot be read or written is passed over."""

    def __init__(self, path: Path, state: State) -> None:
        self.path = path
        self.state = state
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            self._restore(json.loads(path.read_bytes()))
        self.saved = self._choices()

    def _choices(self) -> dict[str, Any]:
        state = self.state
        return {
            "pinned": list(state.pinned),
            "selected": state.selected_id if state.has_chosen else None,
            "order": state.order,
            "theme": state.theme,
            "chart": dataclasses.asdict(state.chart) | {"span": None},
            "evaluations": dict(state.evaluations),
        }

    def _restore(self, saved: dict[str, Any]) -> None:
        state = self.state
        state.pinned = list(map(str, saved["pinned"]))
        state.selected_id = saved["selected"] and str(saved["selected"])
        state.has_chosen = bool(saved["selected"])
        state.order = saved["order"] if saved["order"] in ORDERS else state.order
        state.theme = str(saved["theme"])
        state.evaluations = {run_id: str(text) for run_id, text in dict(saved["evaluations"]).items()}
        state.chart.metric = str(saved["chart"]["metric"])
        for setting, choices in CHOICES.items():
            if saved["chart"][setting] in choices:
                setattr(state.chart, setting, saved["chart"][setting])

    def save(self) -> None:
        if (choices := self._choices()) == self.saved:
            return
        self.saved = choices
        with contextlib.suppress(OSError, SmartPongError):
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with whole_file(self.path) as staged:
                staged.write_text(json.dumps(choices))
