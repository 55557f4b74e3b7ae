"""A rollout under traffic, and the faults that it meets. Each ends once evidence flows again."""

import os
import signal
import time

import psutil
from lastgood.core.model.bundle import Bundle
from lastgood.core.model.events import TICK
from lastgood.core.model.policy import Checks
from lastgood.core.store import keys
from lastgood.core.store.gateways import Heartbeat

from ..support import documents
from ..support.waiting import until
from .cluster import PATIENCE
from .witness import LANGUAGES, Books

FULL = bool(os.environ.get("FULL_FAULTS"))
REQUESTS, RATE = (100_000, 1_000) if FULL else (0, 200)
GATEWAYS = "gateway-1", "gateway-2"

LOSSY = "shadow_dying", "gateway_dying", "redis_dying"
"""The only lots that may lose a request. Each ends at the instant of its kill."""
EXACT = "calm", "canary_dead", "shadow_dead", "gateway_dead", "rebalance", "broker_dead"
EXACT += "redis_dead", "frozen", "recovered"

POLICY = documents.policy(
    slices={
        "language": {"from": "body:$.lang", "values": LANGUAGES},
        "lot": {"from": "body:$.lot", "values": EXACT + LOSSY},
    },
    checks=dict.fromkeys(Checks.model_fields, False) | {"weakening": 0.3, "errors": 0.3},
    # Many short stages, so that both canary workers keep racing to take the same step.
    stages=[
        {"shadow": 100, "for": 0},
        *({"canary": percent, "for": 2 if FULL else 0.5} for percent in range(30, 78)),
        *documents.canary(80),
    ],
    coverage=0.5,
    timeout=10,
    blind_after=PATIENCE,
)


class Trial:
    def __init__(self, cluster, witness):
        self.cluster, self.witness = cluster, witness

    async def start(self, each=2):
        cluster, self.gateways = self.cluster, GATEWAYS[:each]
        workers = [f"{kind}-{n + 1}" for kind in ("shadow", "canary") for n in range(each)]
        cluster.start(*self.gateways, *workers, "rollback", "console")
        await cluster.balanced("shadow", "canary", "console")
        releases = [documents.release(name, at.url) for name, at in self.witness.releases.items()]
        bundle = Bundle(policies=[POLICY], releases=releases)
        await cluster.post("apply", **bundle.model_dump(mode="json", exclude_unset=True))
        await cluster.post("services", "guard", "adopt", release="v1")
        await cluster.post("services", "guard", "rollout", "start", release="v2")
        self.rollout = (await self.routing())["rollout"]
        self.witness.lots = dict.fromkeys(self.gateways, "calm")
        await self.reaches(2)

    async def status(self):
        return await self.cluster.get("services", "guard")

    async def routing(self):
        """The status, once every gateway follows it."""

        async def followed():
            status = await self.status()
            ready = [g for g in status["gateways"] if g["current"]]
            return len(ready) == len(self.gateways) and status

        return await until(followed, PATIENCE)

    async def reported_until(self):
        """The time up to which every gateway, dead or alive, says that it has reported."""
        beats = map(
            Heartbeat.model_validate_json, await self.cluster.store.redis.hvals(keys.GATEWAYS)
        )
        return min(beat.through + 1 for beat in beats if beat.routes) * TICK

    async def stage(self):
        return (await self.cluster.store.services.read("guard")).rollout.stage

    async def reaches(self, stage):
        async def is_there():
            return await self.stage() >= stage

        await until(is_there, PATIENCE)

    async def evidence(self):
        return await self.cluster.store.ledger.evidence(self.rollout, POLICY)

    async def flows(self, lot):
        """Wait until what has been sent in a lot is counted, and then 50 new pairs."""
        name = f"lot={lot}"

        async def counted(prefix):
            counts = (await self.evidence()).counts.items()
            return sum(n for key, n in counts if key.slice == name and key.cell.startswith(prefix))

        async def at_least(n, prefix):
            return await counted(prefix) >= n

        backlog = sum(request.eligible for request in self.witness.of(lot))
        await until(lambda: at_least(backlog, ("pair:", "skipped:")), PATIENCE)
        pairs = await counted("pair:")
        await until(lambda: at_least(pairs + 50, "pair:"), PATIENCE)
        status = await self.status()
        assert (status["state"], status["hold"]) == ("canary", None)

    async def whole(self, *lots):
        """Wait until nothing of these closed lots is under way, so that no kill can touch them."""
        sent = self.witness.of(*lots)

        async def is_counted():
            books = Books(sent, await self.evidence())
            return all(books.missing(f"lot={lot}") <= 0 for lot in lots)

        await until(is_counted, PATIENCE)

    async def requests(self, n):
        total = len(self.witness.sent) + n
        await until(lambda: len(self.witness.sent) >= total, PATIENCE)

    async def race_for_steps(self):
        """Both canary workers read that a step is due, and neither can write until both have."""
        for _ in range(5 if FULL else 2):
            await self.cluster.post("services", "guard", "rollout", "pause")
            stage = await self.stage()
            await self.requests(int(RATE * (POLICY.stages[stage].duration + 0.5)))
            await self.cluster.post("services", "guard", "rollout", "resume")
            await self.cluster.store.redis.client_pause(300, all=False)
            await self.reaches(stage + 1)

    async def kill_a_canary_worker(self):
        self.witness.begin("canary_dead")
        await self.requests(50)
        await self.cluster.end("canary-1")
        await self.replace("canary-1", "canary_dead")

    async def kill_a_shadow_worker(self):
        witness = self.witness
        witness.begin("shadow_dying")
        await self.whole(*EXACT)
        victim = psutil.Process(self.cluster.children["shadow-1"].process.pid)

        def has_a_call_held():
            """By both ports, since the other worker may use the same one for another server."""
            ends = {(c.laddr.port, c.raddr.port) for c in victim.net_connections() if c.raddr}
            return ends & {*witness.held}

        witness.gate.clear()
        await until(has_a_call_held)
        victim.kill()
        witness.begin("shadow_dead")
        witness.gate.set()
        await self.cluster.end("shadow-1")
        await self.replace("shadow-1", "shadow_dead")

    async def replace(self, worker, lot):
        if FULL:  # First the survivor must carry on alone.
            await self.cluster.balanced(worker.partition("-")[0])
            await self.flows(lot)
        self.cluster.start(worker)
        await self.requests(RATE)
        await self.flows(lot)

    async def kill_a_gateway(self):
        before = {gateway["id"] for gateway in (await self.status())["gateways"]}
        self.witness.lots = {"gateway-1": "gateway_dying", "gateway-2": "gateway_dead"}
        await self.whole(*{*EXACT} - {"gateway_dead"})
        await self.requests(2 * RATE)
        self.cluster.send("gateway-1", signal.SIGKILL)
        self.gateway_died = time.monotonic()
        del self.witness.lots["gateway-1"]
        await self.cluster.end("gateway-1")
        self.gateway_reported = await self.reported_until()
        self.cluster.start("gateway-1")

        async def is_back():
            return any(g["id"] not in before for g in (await self.routing())["gateways"])

        await until(is_back, PATIENCE)
        self.witness.lots["gateway-1"] = "gateway_dead"
        await self.flows("gateway_dead")

    async def rebalance(self):
        """A third worker of each kind joins, and then an old one leaves in good order."""
        self.witness.begin("rebalance")
        self.cluster.start("shadow-3", "canary-3")
        await self.cluster.balanced("shadow", "canary")
        for worker in ("shadow-2", "canary-2"):
            assert await self.cluster.end(worker, signal.SIGTERM) == 0
        await self.flows("rebalance")

    async def freeze_a_worker(self):
        """It wakes up holding records whose partitions have since gone to another."""
        self.witness.begin("frozen")
        self.cluster.send("canary-1", signal.SIGSTOP)
        await self.cluster.balanced("canary", frozen=1)
        await self.flows("frozen")
        self.cluster.send("canary-1", signal.SIGCONT)
        await self.cluster.balanced("canary")
        await self.flows("frozen")

    async def kill_the_broker(self):
        self.witness.begin("broker_dead")
        await self.cluster.end("kafka")
        await self.requests(15 * RATE if FULL else 0)
        await self.cluster.revive("kafka")
        await self.cluster.balanced("shadow", "canary")
        await self.flows("broker_dead")

    async def kill_redis(self):
        self.witness.begin("redis_dying")
        await self.whole(*EXACT)
        self.redis_polled = await self.reported_until()
        self.cluster.send("redis", signal.SIGKILL)
        self.witness.begin("redis_dead")
        await self.cluster.end("redis")
        await self.requests(7 * RATE if FULL else RATE)  # The longer outlasts a gateway's lease.
        await self.cluster.revive("redis")
        await self.routing()
        await self.flows("redis_dead")

    async def finish(self):
        stage = await self.stage()
        self.witness.begin("recovered")
        await self.flows("recovered")
        await self.reaches(min(stage + 1, len(POLICY.stages) - 1))
        await self.requests(REQUESTS - len(self.witness.sent))
        self.witness.lots = {}
        await until(lambda: all(sent.served_by or sent.failure for sent in self.witness.sent))
        await self.whole(*EXACT)

        async def is_final():
            return not (await self.status())["coverage"]["in_flight"]

        await until(is_final, PATIENCE)
