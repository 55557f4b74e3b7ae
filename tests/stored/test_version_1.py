"""What format version 1 stored must open, whole, in every later version. Never rewrite 1/."""

import shutil
from pathlib import Path

import pytest
from lastgood.core import signing
from lastgood.core.model.manifest import digest
from lastgood.core.store.reviews import Reviews
from lastgood.gateway.disk import DiskCopy
from lastgood.judge.calibrations import Calibrations
from lastgood.ops import jobs, releases, report, tokens
from lastgood.refine.proposals import Proposals
from lastgood.rollback.backup import restore_from


@pytest.fixture
def stored(desk):
    return shutil.copytree(Path(__file__).with_name("1"), desk.folder / ".lastgood")


async def test_an_export_and_so_every_lasting_key_of_redis(idle_system, stored):
    system = idle_system
    await restore_from(system.store, stored / "export.json.gz", "me")

    status, state = await system.status(), await system.store.services.read("guard")
    assert (status.previous, status.stable, status.candidate) == ("v1", "v2", "v4")
    assert (status.state, status.coverage.compared, list(state.kills)) == ("canary", 40, ["v3"])
    assert {row.n for row in status.checks if row.check == "weakening"} == {20, 0}
    actions = {decision.action for decision in await report.history(system.ops, "guard")}
    assert actions > {"apply", "adopt", "gate", "start", "drill", "promote", "kill", "verify"}
    assert len((await releases.versions(system.ops, "guard")).versions) == 4
    past = (await releases.rollouts(system.ops, "guard")).rollouts
    assert [(one.baseline, one.report) for one in past] == [
        ("v2", None),
        ("v2", None),
        ("v1", "20270104-a6db2827"),
    ]
    assert [(token.name, token.role) for token in await tokens.listing(system.ops)] == [
        ("pager", "trigger")
    ]
    assert signing.is_genuine(await system.store.reports.on("guard", "v2"), ["k" * 32])


def test_a_gateways_routing(stored):
    [snapshot] = DiskCopy(stored / "routing").load()

    assert (snapshot.state.stable, snapshot.state.percent) == ("v2", 50)
    assert {name: digest(snapshot.release(name)) for name in snapshot.digests} == snapshot.digests
    assert digest(snapshot.policy) == snapshot.state.policy


async def test_a_dataset_and_a_gate_run(desk, stored):
    [listed] = (await desk.lastgood("gate", "list", "--json")).json["reports"]

    shown = await desk.lastgood("gate", "show", listed["id"], "--json")
    regraded = await desk.lastgood("gate", "regrade", listed["id"], "--files=guard", "--json")

    assert (len(shown.json["results"]), shown.json["recommendation"]) == (60, "promote")
    assert regraded.json["scores"] == shown.json["scores"]
    assert regraded.json["pins"]["dataset"] == listed["pins"]["dataset"]


async def test_reviews_and_a_calibration(idle_system, stored):
    system = idle_system
    await restore_from(system.store, stored / "under-review.json.gz", "me")

    state = await system.store.services.read("guard")
    counts = await Reviews(system.store.redis).counts(state.rollout.id)
    assert (counts["weakening|all"].dealt, counts["weakening|all"].harmless) == (10, 10)
    filed = await system.store.calibrations.on("guard", "fair")
    assert filed == Calibrations(stored).on("guard", "fair")
    assert signing.is_genuine(filed, ["k" * 32])


async def test_a_proposal_and_the_job_that_made_it(idle_system, stored):
    [proposal] = Proposals(stored / "proposals")
    [job] = await jobs.listed(idle_system.ops)

    assert (proposal.state, proposal.best.accuracy.delta) == ("accepted", 0.5)
    assert (job.kind, job.state, job.result["id"]) == ("refine", "done", proposal.id)
    assert digest(proposal.after) == job.result["after"]["digest"]
