"""The Redis keys that Python touches. prelude.lua names the same ones for scripts."""

SERVICES = "lastgood:services"
DOCUMENTS = "lastgood:documents"
GATEWAYS = "lastgood:gateways"
CHANGES = "lastgood:changes"
WARNINGS = "lastgood:warnings"
TOKENS = "lastgood:tokens"


def service(name: str, part: str) -> str:
    return f"lastgood:service:{name}:{part}"


def stream(topic: str) -> str:
    return f"lastgood:stream:{topic}"


def rollout(name: str, part: str) -> str:
    return f"lastgood:rollout:{name}:{part}"
