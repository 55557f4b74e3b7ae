"""What a processor may rely on, whichever bus feeds it."""

import logging
from functools import partial

from msgspec import MsgspecError

from ..errors import BadInput
from ..outage import Outage
from ..store import Store
from . import Bus, Handler, Topic
from .seal import Seal

log = logging.getLogger(__name__)

_KEPT_BYTES = 64 << 10


async def consume(bus: Bus, topic: Topic, handle: Handler, store: Store, seal: Seal) -> None:
    """An outage delays a record and never drops it; a bad record is set aside and never blocks."""
    outage = Outage(f"process {topic}")

    async def deliver(record: bytes) -> None:
        try:
            await outage.outlast(partial(handle, record))
        except Exception as error:
            # Other errors may quote the record, and so users' text.
            quotable = isinstance(error, BadInput | MsgspecError)
            why = str(error) if quotable else type(error).__name__
            log.warning("set aside a record of %d bytes from %s: %s", len(record), topic, why)
            sealed = seal.seal(record[:_KEPT_BYTES])
            await outage.outlast(partial(store.rejects.add, topic, why, sealed))

    await bus.consume(topic, deliver)
