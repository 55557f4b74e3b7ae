"""The warning that gateways get before a kill is written."""

import time
from types import SimpleNamespace

import pytest
from lastgood.core.errors import Unavailable
from lastgood.gateway import router
from lastgood.ops import rollout
from lastgood.rollback.switch import KillSwitch

from ..support.documents import canary
from ..support.waiting import until


@pytest.fixture
async def warned(idle_system, monkeypatch):
    """A router that follows the canary v2, and hears and polls only when it is told to."""
    monkeypatch.setattr(router, "LEASE", 3_600)
    await idle_system.service(stages=canary(100))
    await idle_system.roll_out("v2")
    follower = router.Router("test", idle_system.store, None, None)

    async def hear(release):
        async def warnings():
            yield "guard", release
            raise EOFError

        await follower.poll()
        monkeypatch.setattr(idle_system.store.gateways, "warnings", warnings)
        with pytest.raises(EOFError):
            await follower.heed_warnings()

    async def may_serve():
        for _ in range(2):  # One takes a change, and the next confirms it.
            await follower.poll()
        return follower.is_confirmed("guard", time.monotonic())

    return SimpleNamespace(hear=hear, may_serve=may_serve)


@pytest.mark.parametrize(("release", "may_serve"), [("v2", False), ("", False), ("v1", True)])
async def test_no_poll_undoes_a_warning_about_the_candidate(
    warned, monkeypatch, release, may_serve
):
    monkeypatch.setattr(router, "_WARNING_HOLDS", 3_600)

    await warned.hear(release)

    assert await warned.may_serve() == may_serve


async def test_a_warning_ends_with_its_kill_and_holds_up_no_retry(warned, idle_system, monkeypatch):
    monkeypatch.setattr(router, "_WARNING_HOLDS", 3_600)
    await warned.hear("v2")
    await idle_system.kill()
    await warned.may_serve()

    await rollout.start(idle_system.ops, "guard", "v2", retry=True)

    assert await warned.may_serve()


async def test_a_candidate_comes_back_if_no_kill_follows(warned):
    await warned.hear("v2")

    await until(warned.may_serve)


async def test_users_leave_a_candidate_before_its_kill_is_written(system, monkeypatch):
    monkeypatch.setattr(router, "_WARNING_HOLDS", 3_600)
    await system.service(stages=canary(100))
    await system.roll_out("v2")

    async def fails(*_):
        raise Unavailable("the disk is full")

    async def kill_takes_users_off():
        with pytest.raises(Unavailable):
            await system.kill()
        return await system.who_serves(1) == {"v1": 1}

    monkeypatch.setattr(KillSwitch, "throw", fails)

    await until(kill_takes_users_off)
