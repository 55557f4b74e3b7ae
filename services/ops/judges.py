"""A service's judges, and the calibrations that let them decide."""

from datetime import UTC, datetime

from ..core import signing
from ..core.errors import Refused
from ..core.model.audit import Decision
from ..core.model.judges import Calibration, Judge
from ..core.model.policy import Policy
from ..core.model.status import Outcome
from ..judge.trust import standing, why_outdated, why_untrusted
from .context import Context
from .judging import judges_of


async def listed(context: Context, service: str) -> list[Judge]:
    context.require("read")
    store = context.store
    policy = await store.catalog.document(Policy, (await store.services.read(service)).policy)
    return list((await judges_of(store, policy)).values())


async def file(context: Context, service: str, calibration: Calibration) -> Outcome:
    """One that misses the bar is filed too, and outdates any that met it."""
    context.require("operate")
    name, now = calibration.judge, datetime.now(UTC)
    if not signing.is_genuine(calibration, signing.server_keys()):
        raise Refused(f"the calibration {signing.NOT_GENUINE}")
    judge = next((one for one in await listed(context, service) if one.name == name), None)
    if not judge or calibration.service != service:
        raise Refused(f"{calibration.service}'s judge {name} is not in the policy of {service}")
    if why := why_outdated(judge.spec, judge.model, calibration, now):
        raise Refused(f"the calibration of {name} was not filed: {why}")
    why = why_untrusted(judge.spec, judge.model, calibration, now)
    decision = Decision(
        service=service,
        action="calibrate",
        actor=context.actor,
        confirmed=not why,
        message=standing(name, calibration, why),
    )
    if not await context.store.calibrations.file(calibration, decision):
        raise Refused(f"a later calibration of {name} has been filed, and it stands")
    return Outcome(message=f"filed the calibration of {name}")
