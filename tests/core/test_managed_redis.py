"""What managed Redis services need, on real servers."""

import signal
from contextlib import suppress
from types import SimpleNamespace

import pytest
from lastgood.core.bus.seal import new_key
from lastgood.core.errors import Refused
from lastgood.core.store import Store, fitness
from lastgood.runtime import valkey
from lastgood.runtime.child import Child
from lastgood.runtime.local_kafka import free_ports
from redis.exceptions import RedisError

from ..support.certificates import certificate
from ..support.documents import canary
from ..support.processes import lastgood, listening, strike
from ..support.system import System
from ..support.waiting import until


@pytest.fixture(autouse=True)
def disks_and_replicas_may_stall(monkeypatch):
    monkeypatch.setattr(fitness, "_WAIT_MS", 30_000)


@pytest.fixture
def server(tmp_path):
    children = []

    async def start(*lines, port_option="port", options=()):
        [port] = free_ports(1)
        (folder := tmp_path / str(port)).mkdir()
        lines = ["bind 127.0.0.1", "port 0", f"{port_option} {port}", f"dir {folder}", *lines]
        (folder / "conf").write_text("\n".join(lines))
        command = [valkey.executable(), folder / "conf", *options]
        children.append(child := Child("redis", command, log=folder / "log"))
        await listening(port)
        return SimpleNamespace(port=port, url=f"redis://127.0.0.1:{port}", child=child)

    yield start
    for child in children:
        strike(child, signal.SIGKILL)


async def kill_on(url, folder, before_kill=None):
    async with System(SimpleNamespace(url=url), folder) as system:
        await system.service()
        await system.roll_out("v2")
        if before_kill:
            before_kill()
        return await system.kill()


async def replicated(server, *lines):
    primary = await server("repl-diskless-sync-delay 0", *lines)
    replica = await server(f"replicaof 127.0.0.1 {primary.port}", *lines)
    async with Store.at(primary.url.replace("//", "//:pw@" if lines else "//")) as store:
        await store.redis.set("probe", 1)
        await until(lambda: store.redis.wait(1, 100))
    return primary, replica


async def once_it_works(attempt):
    async def result():
        with suppress(RedisError):
            return await attempt()

    return await until(result)


async def test_over_tls_a_kill_waits_for_the_disk(server, tmp_path):
    cert, key = certificate(tmp_path)
    files = f"tls-cert-file {cert}", f"tls-key-file {key}"
    log = "appendonly yes", "appendfsync always"
    redis = await server(*files, *log, "tls-auth-clients no", port_option="tls-port")

    report = await kill_on(f"rediss://127.0.0.1:{redis.port}?ssl_ca_certs={cert}", tmp_path)

    assert (report.durable, report.message.endswith("durable on disk")) == (True, True)


async def test_a_kill_says_when_it_is_not_durable(server, tmp_path):
    report = await kill_on((await server()).url, tmp_path)

    assert (report.changed, report.durable) == (True, False)
    assert "NOT durable: Redis has no append-only file and has no replica" in report.message


async def test_a_kill_says_when_a_replica_lags(server, tmp_path, monkeypatch):
    monkeypatch.setattr(fitness, "_WAIT_MS", 50)
    primary, replica = await replicated(server)

    report = await kill_on(primary.url, tmp_path, lambda: strike(replica.child, signal.SIGSTOP))

    assert "NOT durable: only 0 of 1 replica confirmed it" in report.message


async def test_a_kill_survives_a_failover_through_sentinel(server, tmp_path):
    primary, _ = await replicated(server, "requirepass pw", "masterauth pw")
    sentinel = await server(
        f"sentinel monitor main 127.0.0.1 {primary.port} 1",
        "sentinel auth-pass main pw",
        "sentinel down-after-milliseconds main 600000",  # So that no stall causes the failover.
        options=["--sentinel"],
    )
    async with Store.at(sentinel.url) as watcher:
        # After a stall it would do nothing for 30 s, and only a live primary can name the replica.
        await watcher.redis.execute_command("SENTINEL DEBUG tilt-trigger 600000 tilt-period 1")
        await until(lambda: watcher.redis.sentinel_slaves("main"))
    url = f"redis+sentinel://:pw@127.0.0.1:{sentinel.port}/main/2"
    async with System(SimpleNamespace(url=url), tmp_path) as system:
        await system.start("gateway")
        await system.service(stages=canary(100))
        await system.roll_out("v2")
        assert (await system.kill()).message.endswith("durable on 1 replica")

        strike(primary.child, signal.SIGKILL)
        async with Store.at(sentinel.url) as watcher:
            await once_it_works(lambda: watcher.redis.execute_command("SENTINEL FAILOVER main"))

        assert (await once_it_works(system.status)).state == "rolled_back"
        await system.roll_out("v3")
        assert await system.who_serves(5) == {"v3": 5}


async def test_a_redis_that_may_evict_is_refused(idle_system, tmp_path):
    await idle_system.service()
    await idle_system.store.redis.config_set("maxmemory-policy", "volatile-lru")

    with pytest.raises(Refused, match="maxmemory-policy volatile-lru"):
        await idle_system.roll_out("v2")
    env = {"LASTGOOD_REDIS_URL": idle_system.redis.url, "LASTGOOD_SEAL_KEY": new_key()}
    result = await lastgood("serve", "canary", env=env, cwd=tmp_path)
    assert (result.code, "set it to noeviction" in result.err) == (1, True)
