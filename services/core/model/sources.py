"""Where in a request a policy may look, and which names it may never copy from one."""

import re

from pydantic import TypeAdapter

from .base import JsonPath

_CREDENTIAL = re.compile(
    r"(auth(ori[sz]ation|entication)?|cookie|key|token|secret|passw(or)?d|credentials?"
    r"|session(id)?|signature|jwt)(?![a-z])|^(sig|code|pwd)$"
)
_HEADER = r"[A-Za-z0-9_-]+"


def is_credential(name: str) -> bool:
    """Whether a header or query parameter of this name may prove who the caller is."""
    return _CREDENTIAL.search(re.sub("(?<=[a-z])(?=[A-Z])", "-", name).lower()) is not None


def source(text: str) -> str:
    place, _, name = (part.strip() for part in text.partition(":"))
    place = place.lower()
    if place == "body":
        TypeAdapter(JsonPath).validate_python(name)
    elif not (place == "header" and re.fullmatch(_HEADER, name)):
        raise ValueError(f"{text!r} is not a source like header:X-User-Id or body:$.user")
    return f"{place}:{name}"


def mirrorable_header(name: str) -> str:
    if not re.fullmatch(_HEADER, name):
        raise ValueError(f"{name!r} is not a header name")
    if is_credential(name):
        raise ValueError(f"{name} looks like a credential, and those never leave the gateway")
    return name
