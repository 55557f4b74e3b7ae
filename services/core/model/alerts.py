"""Where a policy sends its alerts."""

from .base import Frozen


class Destination(Frozen):
    pass
