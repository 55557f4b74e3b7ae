"""The secrets that manifests name, and the keys that a gateway holding them asks of its callers."""

import hashlib
import os
import re
from collections.abc import Mapping
from functools import lru_cache

from ..errors import Unauthorized, Unavailable
from ..model.manifest import Release
from ..model.policy import Policy
from ..protocols.base import Api

CALLER_HEADERS = ("Authorization", "X-Api-Key", "Api-Key", "Cookie")


def authorization(api: Api, policy: Policy, release: Release, url: str) -> dict[str, str]:
    """The header that a call to `url` needs, if the manifest names a credential."""
    if not (name := release.manifest.credential):
        return {}
    if not policy.binds(name, url):
        raise Unavailable(f"the policy does not let {release.name} send {name} to its upstream")
    return dict([api.authorization(secret_of(release))])


def secret_of(release: Release) -> str:
    return secret_named(release.manifest.credential, release.name)


def variable(credential: str | None) -> str:
    return f"LASTGOOD_SECRET_{credential}"


def secret_named(credential: str | None, needed_by: str) -> str:
    if not (secret := os.environ.get(variable(credential), "").strip()):
        raise Unavailable(f"{variable(credential)} is not set, and {needed_by} needs it")
    return secret


def admit(service: str, headers: Mapping[str, str]) -> None:
    """Raises unless the caller holds one of the service's client keys."""
    own = os.environ.get(f"LASTGOOD_CLIENT_KEYS_{re.sub(r'[.-]', '_', service).upper()}")
    if not (known := _digests(own or os.environ.get("LASTGOOD_CLIENT_KEYS", ""))):
        raise Unavailable("LASTGOOD_CLIENT_KEYS is not set, so this gateway can admit no caller")
    bearer = headers.get("Authorization", "").partition(" ")[2]
    offered = bearer, headers.get("X-Api-Key", ""), headers.get("Api-Key", "")
    if not any(_digest(key) in known for key in offered if key):
        raise Unauthorized("send one of the gateway's client keys, not the provider's key")


@lru_cache(maxsize=256)
def _digests(keys: str) -> frozenset[bytes]:
    """Comparing digests takes a time that says nothing about the keys."""
    return frozenset(_digest(key) for key in keys.split(",") if key.strip())


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.strip().encode(errors="surrogateescape")).digest()
