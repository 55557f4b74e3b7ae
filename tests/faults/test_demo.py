"""`lastgood demo --kafka`, which has a JVM to clean up after."""

from contextlib import suppress

import psutil
import pytest

from ..support.kafka import needs_kafka
from ..support.processes import foreground, lastgood
from ..support.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300)]


@pytest.fixture
def scratch(tmp_path):
    """The demo's temporary folder. Every process that it starts inherits the name."""
    needs_kafka()
    return tmp_path


def started_in(folder):
    """By command line. Unlike a list of children, this finds orphans."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("TMPDIR") == str(folder):
                found.append(" ".join(process.cmdline()))
    return found


async def test_the_demo_tells_the_same_story_on_kafka(scratch):
    result = await lastgood("demo", "--kafka", env={"TMPDIR": str(scratch)})

    assert (result.code, result.err) == (0, "")
    assert "Apache Kafka is listening" in result.out
    assert "guard-2 promoted" in result.out
    assert "guard-3 rolled back: weakening in language=ja" in result.out
    assert "guard-4 rolled back: " in result.out
    assert started_in(scratch) == []


@pytest.mark.parametrize("moment", [" kafka.", " kafka.Kafka "], ids=["formatting", "starting"])
async def test_ctrl_c_while_the_broker_starts_leaves_no_process_and_no_data(scratch, moment):
    """The first JVM formats the storage. It is brief, so the second also answers to its name."""
    async with foreground("demo", "--kafka", env={"TMPDIR": str(scratch)}) as running:
        await until(lambda: any(moment in line for line in started_in(scratch)))

        assert "Traceback" not in await running.end()

    assert started_in(scratch) == []
    assert list(scratch.iterdir()) == []
