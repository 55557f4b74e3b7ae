"""Export and restore, and the audit trail that they carry."""

import gzip

import pytest
from lastgood.core.errors import BadInput, Refused, Unavailable
from lastgood.ops import report, rollout, tokens
from lastgood.rollback.backup import export, restore_from

from ..support import documents
from ..support.documents import canary
from ..support.waiting import until


@pytest.fixture
def file(tmp_path):
    return tmp_path / "state.json.gz"


async def history(system):
    return await report.history(system.ops, "guard")


async def test_a_change_of_policy_is_recorded_with_its_diff(idle_system):
    first = documents.policy(stages=canary(5), owner="ops")
    second = documents.policy(stages=canary(10), checks={"weakening": 0.2})

    for policy in (first, second, second):
        await idle_system.apply(policies=[policy])

    created, changed = await history(idle_system)
    assert '+ owner: "ops"' in created.diff.splitlines()
    assert changed.diff.splitlines() == [
        '- owner: "ops"',
        "- stages[0].canary: 5.0",
        "+ stages[0].canary: 10.0",
        "+ checks.weakening: 0.2",
    ]


async def test_everything_comes_back_in_an_empty_redis(system, file):
    await system.service(stages=canary(50))
    await system.apply(policies=[documents.policy("unadopted")])
    await system.roll_out("v2")
    await system.who_serves(30)
    await system.counted(30)
    await system.kill()
    await system.stop("gateway", "shadow", "canary", "rollback")
    before = await report.statuses(system.ops), await history(system)
    await export(system.store, file)

    await system.store.redis.flushall()
    for _ in range(2):
        await restore_from(system.store, file, "me")

    assert before[0][0].coverage.compared == 30
    assert await report.statuses(system.ops) == before[0]
    *kept, last = await history(system)
    assert (kept, last.action, last.actor) == (before[1], "restore", "me")
    assert file.stat().st_mode & 0o077 == 0
    await system.start("gateway")
    await system.in_step()
    assert await system.who_serves(5) == {"v1": 5}


async def test_a_running_rollout_comes_back_with_no_user_on_it(idle_system, file):
    system = idle_system
    await system.service(stages=canary(50))
    await system.roll_out("v2")
    await export(system.store, file)

    await system.store.redis.flushall()
    said = await restore_from(system.store, file, "me")

    assert "held at 0% until you resume it" in said
    assert (await system.status()).percent == 0
    await rollout.resume(system.ops, "guard")
    assert (await system.status()).percent == 50


async def test_an_older_backup_fills_in_history_and_revives_nothing(system, file):
    await system.service(stages=canary(100))
    await system.roll_out("v2")
    await export(system.store, file)
    early = await history(system)
    await system.kill()
    await system.stop("rollback")

    await system.store.redis.flushall()
    await until(system.store.services.names)
    said = await restore_from(system.store, file, "me")

    assert "Redis has a newer state, which stands; v1 is stable" in said
    *kept, last = await history(system)
    assert (kept, last.action) == (early, "restore")
    assert await system.who_serves(5) == {"v1": 5}


async def test_a_service_that_was_set_up_anew_gets_its_kills_back(idle_system, file):
    system = idle_system
    await system.service(stages=canary(50))
    await system.roll_out("v2")
    await system.kill()
    v1 = await system.store.catalog.release("guard", "v1")
    await export(system.store, file)

    await system.store.redis.flushall()
    await system.apply(policies=[documents.policy()], releases=[v1])
    await system.adopt("v1")
    await restore_from(system.store, file, "me")

    with pytest.raises(Refused, match="v2 was killed"):
        await rollout.start(system.ops, "guard", "v2")


async def test_a_name_that_now_means_another_release_stops_the_restore(idle_system, file):
    system = idle_system
    await system.service()
    await export(system.store, file)
    await system.store.redis.flushall()
    await system.apply(releases=[documents.release("v1")])

    with pytest.raises(Refused, match="v1 of guard is registered with other content"):
        await restore_from(system.store, file, "me")
    assert await system.store.services.names() == []


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-20],
        lambda data: data[:-8] + bytes([data[-8] ^ 1]) + data[-7:],  # Its checksum.
        lambda _: b"kind: policy",
        lambda data: gzip.compress(gzip.decompress(data).replace(b'"version":1', b'"version":2')),
    ],
)
async def test_a_damaged_backup_changes_nothing(idle_system, file, damage):
    await idle_system.service()
    await export(idle_system.store, file)
    await idle_system.store.redis.flushall()
    file.write_bytes(damage(file.read_bytes()))

    with pytest.raises(BadInput, match="is not a whole file from `lastgood export`"):
        await restore_from(idle_system.store, file, "me")
    assert await idle_system.store.redis.dbsize() == 0


async def test_an_empty_redis_does_not_replace_a_good_backup(idle_system, file):
    file.write_bytes(b"yesterday's")

    with pytest.raises(Refused, match="nothing to export"):
        await export(idle_system.store, file)
    assert file.read_bytes() == b"yesterday's"


async def test_kills_that_would_leave_no_release_are_named_and_stop_no_restore(idle_system, file):
    system = idle_system
    await system.service(stages=canary(50), drill=False)
    for name in ("v2", "v3"):
        await system.roll_out(name)
        await system.promote()
    for name in ("v2", "v3"):
        await system.kill(name)
    await system.service(service="other")
    releases = [await system.store.catalog.release("guard", name) for name in ("v2", "v3")]
    await export(system.store, file)
    await system.store.redis.flushall()
    await system.apply(policies=[documents.policy(drill=False)], releases=releases)
    await system.adopt("v2")
    await rollout.start(system.ops, "guard", "v3")
    await system.promote()

    said = await restore_from(system.store, file, "me")

    assert "v3 is stable, although it was KILLED" in said
    assert (await system.status("other")).stable == "v1"


async def test_a_restore_names_the_tokens_that_it_brings_back(idle_system, file):
    system = idle_system
    await system.service()
    for name in ("ci", "leaked"):
        await tokens.create(system.ops, name, "operator")
    await export(system.store, file)
    await tokens.revoke(system.ops, "leaked")
    assert "tokens" not in await restore_from(system.store, file, "me")

    await system.store.redis.flushall()

    assert "tokens that work again: ci, leaked;" in await restore_from(system.store, file, "me")


async def test_a_failed_export_leaves_no_copy_behind(idle_system, tmp_path):
    await idle_system.service()
    (folder := tmp_path / "backups" / "a-folder").mkdir(parents=True)

    with pytest.raises(Unavailable, match="cannot write"):
        await export(idle_system.store, folder)
    assert list(folder.parent.iterdir()) == [folder]
