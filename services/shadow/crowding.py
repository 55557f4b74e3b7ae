"""Tells which mirrored calls may queue behind our own, and so say nothing of a release's speed.

After a stall, or when an app posts its events in arrays, seconds of traffic are mirrored at once.
"""

from ..core.model.events import Exchange

_HARMLESS = 0.1
"""Seconds of queue. The gateway's own batches stay under it."""
_RECOVERY = 1.5
"""Seconds that a release may need to work off each second of traffic that came late."""
_HABIT = 0.02
"""Seconds a second at which a source's steady lateness, which crowds nothing, is accepted."""


class Crowding:
    def __init__(self) -> None:
        self._free_at = 0.0
        self._usual: dict[str, tuple[float, float]] = {}
        """Each source's least lateness, and when that was."""

    def delays(self, source: str, exchange: Exchange, now: float) -> bool:
        """Give each exchange that will be mirrored. Only those before it decide its answer."""
        late = now - exchange.ended
        usual, since = self._usual.get(source, (0, now))
        usual = min(late, usual + _HABIT * (now - since))
        self._usual[source] = usual, now

        # At worst a release answers one call at a time; but it does keep up with live traffic.
        turn, takes = max(now, self._free_at), exchange.answer.seconds if exchange.answer else 0
        self._free_at = max(turn, min(turn + takes, now + _RECOVERY * (late - usual)))
        return turn - now > _HARMLESS
