"""Creating, listing and revoking named tokens."""

from ..core.errors import BadInput, NotFound, Refused
from ..core.model.access import Grant, Role, Signature, Token
from ..core.model.audit import Action, Decision
from ..core.model.status import Outcome
from ..core.store.fitness import durability
from ..core.words import suggestion
from .context import Context

_RESERVED = ("lastgood", "api")
"""What the audit trail calls the services themselves, and the built-in token."""


async def create(context: Context, name: str, role: Role) -> Grant:
    context.require("administer")
    if name.lower() in _RESERVED:
        raise BadInput(f"the audit trail already uses the name {name}; choose another")
    token = Token(name=name, role=role, granted=await _signature(context))
    if not (secret := await context.store.tokens.grant(token)):
        raise Refused(f"a token named {name} exists; revoke it first, or choose another name")
    message = f"{name} has the role {role}; keep its secret now, since it is not shown again"
    return Grant(name=name, role=role, secret=secret, message=message)


async def revoke(context: Context, name: str) -> Outcome:
    """The built-in token has no name to revoke it by, so an admin always remains."""
    names = {token.name for token in await listing(context)}
    if name not in names:
        raise NotFound(f"there is no token '{name}'{suggestion(name, names)}")
    if not await context.store.tokens.revoke(name, await _signature(context)):
        return Outcome(message=f"{name} was already revoked, so nothing changed")
    durable, why = await durability(context.store.redis)
    return Outcome(message=f"{name} is revoked" + ("" if durable else f"; NOT durable: {why}"))


async def listing(context: Context) -> list[Token]:
    context.require("administer")
    return await context.store.tokens.all()


async def history(context: Context) -> list[Decision]:
    """Every grant and revocation, oldest first. They belong to no service."""
    events: list[tuple[Signature, Action, str]] = []
    for token in await listing(context):
        events.append((token.granted, "grant", f"{token.name} was given the role {token.role}"))
        if token.revoked:
            events.append((token.revoked, "revoke", f"{token.name} ({token.role}) was revoked"))
    return [
        Decision(service="", action=action, actor=signed.actor, at=signed.at, message=message)
        for signed, action, message in sorted(events, key=lambda event: event[0].at)
    ]


async def _signature(context: Context) -> Signature:
    return Signature(actor=context.actor, at=await context.store.services.now())
