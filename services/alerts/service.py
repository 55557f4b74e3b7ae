"""Turns decisions into alerts, and delivers them."""

from ..core.bus.seal import Seal
from ..core.store import Store


async def run(store: Store, seal: Seal) -> None:
    pass
