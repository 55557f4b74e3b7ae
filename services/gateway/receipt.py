"""A request's id. It holds, sealed, all that a later outcome needs, so nothing is stored for it."""

import secrets
from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import Self

import msgspec

from ..core.bus.seal import Seal
from ..core.errors import BadInput
from ..core.routing.table import Table


class Receipt(msgspec.Struct, frozen=True, array_like=True):
    rollout: str
    step: int
    percent: float
    by_candidate: bool
    unit: str

    @classmethod
    def of(cls, table: Table, by_candidate: bool, pseudonym: str) -> Self | None:
        """None unless chance could have put this request on either release."""
        percent = table.snapshot.state.percent
        if not (table.rollout and 0 < percent < 100) or (table.policy.unit and not pseudonym):
            return None
        unit = pseudonym or secrets.token_hex(8)
        return cls(table.rollout.id, table.rollout.step, percent, by_candidate, unit)

    def sealed(self, seal: Seal) -> str:
        return urlsafe_b64encode(seal.seal(msgspec.msgpack.encode(self))).decode()

    @classmethod
    def opened(cls, request_id: str, seal: Seal) -> Self:
        try:
            return msgspec.msgpack.decode(seal.open(urlsafe_b64decode(request_id)), type=cls)
        except (BadInput, ValueError):
            raise BadInput("request_id is not the X-Lastgood-Request-Id of an answer") from None
