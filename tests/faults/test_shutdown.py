"""Services stop when told to, whatever has become of the broker."""

import asyncio
import re
import signal
import time

import pytest

from .cluster import Cluster
from .trial import Trial
from .witness import Witness

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300)]

PROMPTLY = 15
"""Seconds. The shortest grace period in deploy/ is 20."""


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["dead", "frozen"])
async def test_each_service_exits_promptly_without_its_broker(tmp_path, blow):
    async with Cluster(tmp_path) as cluster, Witness(cluster.urls, rate=100) as witness:
        trial = Trial(cluster, witness)
        await trial.start(each=1)
        cluster.send("kafka", blow)
        # So that the gateway and rollback each hold something that they cannot send.
        await cluster.post("services", "guard", "rollout", "pause")
        await trial.requests(100)
        witness.lots = {}
        began = time.monotonic()

        async def stop(name):
            code = await cluster.end(name, signal.SIGTERM, timeout=PROMPTLY)
            print(f"{name}: {time.monotonic() - began:.1f} s")
            return code, re.findall(r"Traceback|Warning|\[\^.*", cluster.log(name))

        endings = await asyncio.gather(*map(stop, cluster.urls), return_exceptions=True)

        assert dict(zip(cluster.urls, endings, strict=True)) == dict.fromkeys(cluster.urls, (0, []))
