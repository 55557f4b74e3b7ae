"""The policies and releases of one `apply`, which are registered together or not at all."""

from .base import Frozen
from .manifest import Release
from .policy import Policy


class Bundle(Frozen):
    policies: tuple[Policy, ...] = ()
    releases: tuple[Release, ...] = ()
