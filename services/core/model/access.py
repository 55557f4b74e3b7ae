"""Who may do what."""

from typing import Literal

Role = Literal["viewer", "ingest", "trigger", "operator", "admin"]
Right = Literal["read", "ingest", "kill", "operate", "administer"]

RIGHTS: dict[Role, set[Right]] = {
    "viewer": {"read"},
    "ingest": {"ingest"},
    "trigger": {"kill"},
    "operator": {"read", "ingest", "kill", "operate"},
    "admin": {"read", "ingest", "kill", "operate", "administer"},
}
