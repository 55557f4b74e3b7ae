"""`lastgood up` and `lastgood demo` as whole processes."""

import asyncio
import json
import signal
import stat
from functools import partial

import aiohttp
import pytest
from yarl import URL

from ..support.processes import foreground, lastgood, up
from ..support.upstream import Upstream
from ..support.waiting import until

pytestmark = pytest.mark.slow


async def served_by(running):
    url = running.url("gateway").replace("SERVICE", "guard") + "v1/check"
    async with (
        aiohttp.ClientSession() as http,
        http.post(url, json={}, headers={"X-User-Id": "a"}) as answer,
    ):
        return answer.headers.get("X-Lastgood-Release")


async def test_from_init_to_a_kill_that_survives_kill_9_of_every_process(tmp_path):
    run = partial(lastgood, cwd=tmp_path)
    async with Upstream() as upstream:
        await run("init", "guard", "--upstream", upstream.url)
        first = (tmp_path / "guard/guard-1.yaml").read_text()
        (tmp_path / "guard/guard-2.yaml").write_text(first.replace("guard-1", "guard-2"))

        async with up(tmp_path, "guard") as running:
            assert (await run("adopt", "guard", "guard-1")).code == 0
            assert (await run("rollout", "start", "guard", "guard-2")).code == 0
            for _ in range(4):
                assert (await run("rollout", "approve", "guard", "--early")).code == 0

            async def has_switched():
                return await served_by(running) == "guard-2"

            await until(has_switched)

            killed = await run("kill", "guard", "--reason", "too eager")
            for child in running.children:
                child.kill()
            await running.end(signal.SIGKILL)

        assert "guard-1 is stable; 1 gateway switched" in killed.out
        for copy in (tmp_path / ".lastgood/routing").iterdir():
            copy.unlink()
        async with up(tmp_path) as running:
            status = json.loads((await run("status", "guard", "--json")).out)
            assert (status["state"], status["stable"]) == ("rolled_back", "guard-1")
            assert await until(lambda: served_by(running)) == "guard-1"

            await running.end(signal.SIGKILL)  # This also waits for its children to follow it.


async def test_up_restarts_a_dead_service_and_ctrl_c_leaves_nothing_behind(tmp_path):
    async with up(tmp_path) as running:
        assert stat.S_IMODE((tmp_path / ".lastgood/token").stat().st_mode) == 0o600
        second = await lastgood("up", "--gateway-port=0", "--console-port=0", cwd=tmp_path)
        assert (second.code, "another `lastgood up`" in second.err) == (1, True)

        [console] = [child for child in running.children if "console" in child.cmdline()]
        console.kill()
        await until(lambda: console not in running.children)
        assert (await lastgood("status", "--json", cwd=tmp_path)).out == "[]\n"

        gateway = URL(running.url("gateway"))
        reader, writer = await asyncio.open_connection(gateway.host, gateway.port)
        writer.write(b"GET / HTTP/1.1\r\nAuthorization: Bearer SECRET\x01\r\n\r\n")
        assert b" 400 " in await reader.read()
        writer.close()

        assert len(running.children) == 6
        log = await running.end()
        assert "Traceback" not in log
        assert "SECRET" not in log
        assert running.process.returncode == 0


@pytest.mark.timeout(300)
async def test_the_demo_promotes_one_release_and_stops_two():
    result = await lastgood("demo")

    assert (result.code, result.err) == (0, "")
    assert "guard-2 promoted" in result.out
    assert "guard-3 rolled back: weakening in language=ja" in result.out
    assert "guard-3  reached 0 users" in result.out
    assert "guard-4 moved to canary 5%" in result.out
    assert "guard-4 rolled back: " in result.out


async def test_ctrl_c_in_mid_demo_leaves_nothing_behind():
    async with foreground("demo") as running:
        await running.read_until("guard-2 started")

        assert "Traceback" not in await running.end()
