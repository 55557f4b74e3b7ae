"""How a report is signed."""

from ..core.signing import is_genuine, keys_in, signed

__all__ = ["is_genuine", "keys_in", "signed"]
