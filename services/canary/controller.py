"""Looks at every running rollout ten times a second, and carries out what `advance` decides."""

import asyncio
import logging
import time
from contextlib import suppress

import redis

from ..core.background import background
from ..core.errors import LastgoodError
from ..core.model.audit import Decision, Finding
from ..core.model.evidence import Epoch, pairs_in
from ..core.model.slicing import OVERALL
from ..core.model.state import Rollout
from ..core.outage import Outage
from ..core.stats import epochs
from ..core.store import Store, trends
from ..rollback.drill import end_abandoned
from ..rollback.switch import KillSwitch
from . import changes, metrics, rehearsal
from .advance import Abort, Accept, Rehearse, RollBack, Step, Wait, advance
from .assessor import Assessor
from .situation import Situation

log = logging.getLogger(__name__)

ACTOR = "lastgood"
_INTERVAL = 0.1


class Controller:
    """Any number may run: each write is checked against the revision that it was decided on."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._assessor = Assessor(store)
        self._switch = KillSwitch(store)
        self._charted: dict[str, float] = {}
        self._drills: dict[str, asyncio.Task[None]] = {}

    async def run(self) -> None:
        async with background() as self._tasks:
            await self._look_for_ever()

    async def _look_for_ever(self) -> None:
        outage = Outage("judge rollouts")
        troubles: dict[str, type] = {}
        while True:
            began = time.monotonic()
            with outage:
                for service in await self._store.services.names():
                    try:
                        await self.look_at(service)
                        metrics.LAST_LOOK.labels(service).set_to_current_time()
                    except (redis.ConnectionError, redis.TimeoutError):
                        raise
                    except Exception as error:  # The other services must still be judged.
                        if troubles.get(service) is not type(error):
                            log.exception("cannot judge %s", service)
                        troubles[service] = type(error)
            # With hundreds of slices a look takes a while, and counting needs the time more.
            await asyncio.sleep(min(max(_INTERVAL, 3 * (time.monotonic() - began)), 1))

    async def look_at(self, service: str) -> None:
        state = await self._store.services.read(service)
        if state.drill:
            await end_abandoned(self._store, service)
        if not state.running:
            return
        at = await self._assessor.assess(state)
        match advance(at):
            case None:
                await self._turn_epoch(at)
                await self._chart(service, at)
                return
            case RollBack(breach):
                await self._roll_back(service, at, breach)
                return
            case Rehearse():
                # It takes seconds at worst, and breaches must be seen meanwhile.
                last = self._drills.get(service)
                if not state.drill and (not last or last.done()):
                    drill = self._rehearse(service, at.rollout)
                    self._drills[service] = self._tasks.create_task(drill)
                return
            case Abort(why):
                change = changes.abort(state, f"aborted: {why}")
            case Accept(settled, goes_on):
                change = changes.accept(state, settled, goes_on=goes_on)
            case Wait(kind, why):
                change = changes.hold(state, kind, why, at.now)
            case Step():
                compared = at.evidence.coverage(at.rollout.step).compared
                because = f"{at.policy.stages[at.rollout.stage]} was clear on {compared:,} pairs"
                change = changes.step(state, at.policy, at.now, because)
        if await self._store.services.write(change.state, change.by(ACTOR, at.grounds)):
            log.info("%s: %s", service, change.message)

    async def _rehearse(self, service: str, rollout: Rollout) -> None:
        with suppress(LastgoodError, redis.RedisError):  # If it is still due, the next look tries.
            proof = await rehearsal.rehearse(self._store, service, rollout, ACTOR)
            log.info("%s: %s", service, proof.message)

    async def _chart(self, service: str, at: Situation) -> None:
        now = at.now.timestamp()
        if trends.is_due(now - at.rollout.started.timestamp(), now - self._charted.get(service, 0)):
            self._charted[service] = now
            await trends.Trends(self._store.redis).add(at.rollout.id, now, at.table)

    async def _turn_epoch(self, at: Situation) -> None:
        evidence, step, now = at.evidence, at.rollout.step, at.now.timestamp()
        latest = max(evidence.epochs, default=0)
        last = evidence.epochs.get(latest)
        if not last or last.step != step:
            last = Epoch(step, at.rollout.step_started.timestamp(), {})
        if epochs.is_due(now - last.at, pairs_in(evidence.settled, step) - pairs_in(last.settled)):
            settled = {key: n for key, n in evidence.settled.items() if key.step == step}
            spent = [
                n
                for n, e in evidence.epochs.items()
                if e.step != step or not epochs.is_kept(n, latest + 1)
            ]
            await self._store.ledger.begin_epoch(
                at.rollout.id, latest + 1, Epoch(step, now, settled), spent
            )

    async def _roll_back(self, service: str, at: Situation, breach: Finding) -> None:
        decision = Decision(
            service=service,
            action="kill",
            actor=ACTOR,
            release=at.rollout.candidate,
            rollout=at.rollout.id,
            message=changes.breach_message(at.policy, at.rollout, breach, at.evidence.exposed),
            findings=(breach,),
            epochs={
                number: {
                    str(key): n
                    for key, n in epoch.settled.items()
                    if key.slice in (breach.slice, OVERALL)
                }
                for number, epoch in at.evidence.epochs.items()
                if epoch.step == at.rollout.step
            },
            counts={
                str(key): (n, at.evidence.settled.get(key, 0))
                for key, n in at.evidence.counts.items()
                if key.slice in (breach.slice, OVERALL)
            },
        )
        if (await self._switch.throw(decision, only_in_rollout=True)).changed:
            log.warning("%s: %s", service, decision.message)
