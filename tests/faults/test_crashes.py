"""Every process is killed in turn under traffic, and the counts must still add up."""

import shutil
import signal
import time

import pytest
from lastgood.core.model.policy import OVERALL
from lastgood.core.store.gateways import LEASE

from ..support.waiting import until
from .cluster import Cluster
from .trial import EXACT, FULL, GATEWAYS, LOSSY, POLICY, RATE, Trial
from .witness import LANGUAGES, Books, Witness


async def check_the_counts(trial):
    sent, coverage = trial.witness.sent, (await trial.status())["coverage"]
    books = Books(sent, await trial.evidence())
    missing = {lot: books.missing(f"lot={lot}") for lot in EXACT + LOSSY}
    blind = [request for request in sent if not request.eligible]
    unreported = books.eligible[OVERALL] - coverage["eligible"]
    print(f"\n{len(sent):,} requests; {coverage}; {unreported} unreported; missing: {missing}")
    print(f"failed at the killed gateway: {sum(bool(request.failure) for request in sent)}")
    print(f"served without Redis, and so not mirrored: {len(blind)}")

    assert [r for r in sent if r.failure and r.lot != "gateway_dying"] == []
    assert [r for r in sent if r.mirrored > r.eligible] == []
    # A gateway stops mirroring only once its lease has run out.
    assert {r.lot for r in blind} <= {"redis_dying", "redis_dead"}
    assert [r for r in blind if r.reached < trial.redis_polled + LEASE - 1] == []
    for lot in EXACT:
        assert (lot, missing[lot], books.unpaired(f"lot={lot}")) == (lot, 0, {})
    for name in books.eligible:
        assert books.missing(name) >= 0
        assert min(books.unpaired(name).values(), default=0) >= 0, f"{name} was counted twice"
    assert sum(books.missing(f"language={code}") for code in LANGUAGES) == sum(missing.values())

    # Only a killed gateway can lose a request unreported, and only one since its last report.
    dying = trial.witness.of("gateway_dying")
    assert 0 <= unreported <= missing["gateway_dying"]
    assert unreported <= sum(r.reached > trial.gateway_reported for r in dying)
    if FULL:  # With the machine to itself, all that it loses is of its last second.
        assert missing["gateway_dying"] <= sum(r.at > trial.gateway_died - 1 for r in dying)
    assert coverage["lost"] == sum(missing.values()) - unreported
    assert missing["shadow_dying"] > 0
    assert (coverage["failed"], {*coverage["skipped"]} - {"shed"}) == (0, set())
    skipped = sum(coverage["skipped"].values())
    assert coverage["compared"] == len(sent) - len(blind) - skipped - sum(missing.values())


async def check_the_steps(trial):
    history = await trial.cluster.get("services", "guard", "history", query="?limit=1000")
    rollout = (await trial.cluster.store.services.read("guard")).rollout
    moves = [d["message"].partition(":")[0] for d in history if d["actor"] == "lastgood"]
    print(f"{len(moves)} steps")

    assert moves == [f"v2 moved to {stage}" for stage in POLICY.stages[1 : len(moves) + 1]]
    assert len(moves) <= rollout.step == rollout.stage <= len(moves) + 1


async def check_that_a_kill_outlives_redis(trial):
    """Redis comes back as it was before the kill, and then empty."""
    cluster, witness = trial.cluster, trial.witness
    data, backup = cluster.folder / "redis/appendonlydir", cluster.folder / "backup"
    cluster.send("redis", signal.SIGSTOP)
    shutil.copytree(data, backup)
    cluster.send("redis", signal.SIGCONT)
    witness.lots = dict.fromkeys(GATEWAYS, "before")
    await until(lambda: any(request.served_by == "v2" for request in witness.of("before")))
    await cluster.post("services", "guard", "kill", reason="a test")
    await trial.routing()  # A kill waits only 2 s for a gateway, and a repeat reports afresh.
    report = await cluster.post("services", "guard", "kill", reason="a test")
    assert len(report["gateways"]["confirmed"]) == 2
    witness.begin("killed")

    async def is_killed():
        return any(s["state"] == "rolled_back" for s in await cluster.get("services"))

    for older in (backup, None):
        await cluster.end("redis")
        shutil.rmtree(data)
        if older:
            older.rename(data)
        await cluster.revive("redis")
        await until(is_killed)
        await trial.routing()
        await trial.requests(RATE // 2)
    witness.lots = {}
    await until(lambda: all(sent.served_by or sent.failure for sent in witness.of("killed")))

    assert {request.served_by for request in witness.of("killed")} == {"v1"}


@pytest.mark.slow
@pytest.mark.timeout(600)
async def test_counts_stay_exact_while_every_process_is_killed_in_turn(tmp_path):
    async with Cluster(tmp_path) as cluster, Witness(cluster.urls, RATE) as witness:
        trial = Trial(cluster, witness)
        for act in (
            trial.start,
            trial.race_for_steps,
            trial.kill_a_canary_worker,
            trial.kill_a_gateway,
            trial.kill_a_shadow_worker,
            trial.kill_redis,
            trial.rebalance,
            *([trial.freeze_a_worker] if FULL else []),
            trial.kill_the_broker,
            trial.finish,
        ):
            began = time.monotonic()
            await act()
            print(f"{act.__name__}: {time.monotonic() - began:.1f} s", flush=True)

        await check_the_counts(trial)
        await check_the_steps(trial)
        await check_that_a_kill_outlives_redis(trial)
