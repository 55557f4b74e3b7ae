"""Which model may write cases or prompts in a job, where the secrets are the server's."""

from ..core.errors import BadInput, Refused
from ..core.model.base import origin_of
from ..core.model.bindings import binds
from ..core.model.policy import Policy
from .context import Context


async def check(context: Context, service: str, release: str, model: str) -> None:
    """An operator can register any manifest, but only an admin's policy can bind a credential."""
    context.require("operate")
    catalog, state = context.store.catalog, await context.store.services.read(service)
    await catalog.release(service, release)
    if not model:
        raise BadInput(f"choose a model: a manifest that is registered under {service}")
    manifest = (await catalog.release(service, model)).manifest
    policy = await catalog.document(Policy, state.policy)
    for url in filter(None, (manifest.upstream, manifest.shadow_upstream)):
        if (name := manifest.credential) and not binds(policy.model_credentials, name, url):
            raise Refused(
                f"{model} would send {name} to {origin_of(url)}, which the policy does not list "
                "for it; choose another model, or ask an admin to add that to `credentials`"
            )
