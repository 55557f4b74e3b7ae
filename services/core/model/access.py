"""Who may do what."""

from datetime import datetime
from typing import Literal, NamedTuple

from pydantic import Field

from ..errors import BadInput, Forbidden
from .base import Frozen, Name

Role = Literal["viewer", "ingest", "trigger", "operator", "admin"]
Right = Literal["read", "ingest", "kill", "operate", "administer"]

RIGHTS: dict[Role, set[Right]] = {
    "viewer": {"read"},
    "ingest": {"ingest"},
    "trigger": {"kill"},
    "operator": {"read", "ingest", "kill", "operate"},
    "admin": {"read", "ingest", "kill", "operate", "administer"},
}


class Identity(NamedTuple):
    """Whose token a request carries. The built-in token, LASTGOOD_TOKEN, has no name."""

    name: str | None
    role: Role

    def actor(self, claimed: str | None) -> str:
        """The name for the audit trail. A claim can add to a token's name, but never replace it."""
        if claimed is not None and not (0 < len(claimed) <= 100 and claimed.isprintable()):
            raise BadInput("the actor's name must be 1 to 100 printable characters")
        if self.name is None:
            return claimed or "api"
        return self.name if claimed in (None, self.name) else f"{self.name} (as {claimed})"


class Signature(Frozen):
    actor: str
    at: datetime


class Token(Frozen):
    """All that is kept of a token. Its secret is not."""

    name: Name
    role: Role
    granted: Signature
    revoked: Signature | None = None


class Grant(Frozen):
    name: Name
    role: Role
    secret: str = Field(repr=False)
    message: str


def require(role: Role, right: Right) -> None:
    if right not in RIGHTS[role]:
        able = " or ".join(other for other, rights in RIGHTS.items() if right in rights)
        raise Forbidden(f"this token's role is {role}, and that needs {able}")
