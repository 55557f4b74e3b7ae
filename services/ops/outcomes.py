"""Takes what an application learns later about an answer, such as a thumbs down."""

from ..core.errors import BadInput
from ..core.model import evidence
from ..core.model.events import tick_of
from ..core.model.evidence import Tally
from ..core.model.policy import Policy
from ..core.model.slicing import OVERALL
from ..core.model.status import Outcome
from ..core.words import suggestion
from ..gateway.receipt import Receipt
from .context import Context


async def report(context: Context, service: str, name: str, request_id: str) -> Outcome:
    """Each user counts once for each outcome, however many answers they report."""
    context.require("ingest")
    store, receipt = context.store, Receipt.opened(request_id, context.seal)
    rollout = (await store.services.read(service)).rollout
    if not rollout or rollout.id != receipt.rollout:
        return Outcome(message="ignored: that answer is not from the service's latest rollout")
    known = (await store.catalog.document(Policy, rollout.policy)).outcomes
    if name not in known:
        raise BadInput(f"the policy lists no outcome '{name}'{suggestion(name, known)}")
    tick, tally = tick_of((await store.services.now()).timestamp()), Tally()
    cells = tally.counts[tick, receipt.step, receipt.by_candidate, OVERALL]
    cells[evidence.outcome(name, receipt.percent)] = 1
    await store.ledger.commit(rollout.id, f"{rollout.id}:{name}:{receipt.unit}", 0, tally)
    return Outcome(message="counted")
