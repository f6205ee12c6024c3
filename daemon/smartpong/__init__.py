"""SmartPong: train, watch and steer a Pong agent. Each name loads what it needs when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from smartpong.api import load, load_policy, train
    from smartpong.core.errors import SmartPongError
    from smartpong.protocol.client import Client

__all__ = ["Client", "SmartPongError", "load", "load_policy", "train"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'smartpong' has no attribute {name!r}")
    module = {"Client": "protocol.client", "SmartPongError": "core.errors"}.get(name, "api")
    return getattr(import_module(f"smartpong.{module}"), name)


def __dir__() -> list[str]:
    return __all__
