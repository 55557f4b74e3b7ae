"""The origins to which a policy lets each credential be sent."""

from .base import BaseUrl, CredentialName, origin_of

Bindings = dict[CredentialName, tuple[BaseUrl, ...]]


def binds(bindings: Bindings, credential: str, url: str) -> bool:
    return origin_of(url) in map(origin_of, bindings.get(credential, ()))
