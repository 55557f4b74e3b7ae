import asyncio
import base64
import math
from dataclasses import replace

import aiohttp
import pytest
from aiohttp import web
from lastgood.canary.advance import RollBack, Step, advance
from lastgood.canary.changes import breach_message
from lastgood.canary.monitors import reading_of
from lastgood.canary.waiting import waiting_for
from lastgood.cli import tables
from lastgood.core.errors import Unavailable
from lastgood.core.model.monitors import Monitor
from lastgood.core.model.status import Exposure
from lastgood.core.upstream import promql
from lastgood.ops import rollout
from pydantic import ValidationError

from ..support import documents
from ..support.documents import HOUR, canary
from ..support.evidence import HEALTHY, counts, evidence
from ..support.prometheus import prometheus
from ..support.upstream import Upstream, lax
from .test_advance import START, situation

QUEUE = {"url": "http://127.0.0.1:1", "query": "queue", "max": 2}
GOOD, BAD, NOTHING = [1.0], [3.2], []


def after(readings, minutes=10, *, silent_for=0, monitor=QUEUE, stage=1, **policy):
    """A stage whose pairs are all clear, and whose monitor gave these, ten seconds apart."""
    parsed, latest = Monitor.model_validate(monitor), None
    end = START.timestamp() + 60 * minutes - silent_for
    for n, values in enumerate(readings, 1 - len(readings)):
        if values is not None:
            latest = reading_of(parsed, values, end + 10 * n).after(latest, parsed)
    pairs = counts(HEALTHY, step=stage) + counts(HEALTHY, step=stage, live=bool(stage))
    found = replace(evidence(pairs), readings={"queue": latest} if latest else {})
    return situation(found, minutes, stage=stage, monitors={"queue": monitor}, **policy)


def test_a_sustained_reading_past_the_limit_rolls_back_with_the_value_and_the_limit():
    at = after([GOOD, *[BAD] * 7], minutes=2, hold="paused")

    assert breach_message(at.policy, at.rollout, advance(at).breach, Exposure(users=3)) == (
        f"{at.rollout.candidate} rolled back: monitor queue is 3.2, limit 2 "
        "(past it in 7 readings in a row); at least 3 users exposed"
    )


def test_a_floor_is_breached_from_below_by_the_worst_series():
    floor = QUEUE | {"max": None, "min": 0.99, "for": 0}

    assert advance(after([[0.99, 1, math.nan]], monitor=floor)) == Step()
    at = after([[1, 0.9, math.inf]], monitor=floor)
    assert "is 0.9, limit at least 0.99;" in breach_message(
        at.policy, at.rollout, advance(at).breach, Exposure()
    )


@pytest.mark.parametrize(
    ("readings", "silent_for", "why"),
    [
        ([], 0, "has not been read yet"),
        ([*[GOOD] * 9, NOTHING], 0, "no data"),
        ([[math.nan]] * 9, 0, "NaN"),
        ([[1, math.inf]] * 9, 0, "infinity"),
        ([GOOD] * 9, 41, "last read 41 s ago"),
        ([BAD] * 9, 41, "last read 41 s ago"),
        ([*[GOOD] * 9, *[BAD] * 6], 0, "is 3.2, limit 2"),
        ([*[BAD] * 6, GOOD, *[BAD] * 6], 0, "is 3.2, limit 2"),
        ([BAD, *[None] * 9, BAD], 0, "is 3.2, limit 2"),
        ([*[GOOD] * 9, NOTHING, *[GOOD] * 6], 0, "within its limit for 10 s more"),
    ],
)
def test_anything_less_is_waited_for_and_holds_at_the_deadline(readings, silent_for, why):
    at, late = (after(readings, minutes, silent_for=silent_for) for minutes in (10, 70))

    assert advance(at) is None
    assert waiting_for(at).startswith("monitor queue")
    assert why in waiting_for(at)
    assert (advance(late).kind, why in advance(late).why) == ("undecided", True)


def test_a_stage_is_cleared_only_by_its_own_readings_and_a_breach_spans_stages():
    stages = [{"canary": 1, "for": 0}, {"canary": 5, "for": 0}]

    assert advance(after([GOOD] * 20, minutes=0.5, stages=stages)) is None
    assert advance(after([GOOD] * 20, minutes=1, stages=stages)) == Step()
    assert isinstance(advance(after([BAD] * 7, minutes=0.5, stages=stages)), RollBack)


def test_an_ended_rollout_still_shows_its_breach():
    at = replace(after([BAD] * 7, silent_for=3_600), ended=True)

    assert at.worst_breach.check == "queue"


def test_neither_an_observed_monitor_nor_a_shadow_stage_waits_or_rolls_back():
    observed = after([BAD] * 7, observe=["queue"])

    assert advance(observed) == advance(after([], observe=["queue"])) == Step()
    assert [row.result for row in observed.table if row.observed] == ["breach"]
    assert advance(after([], stage=0)) == Step()


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"monitors": {"q": QUEUE | {"min": 1}}}, "either `max` or `min`"),
        ({"monitors": {"q": QUEUE | {"max": None}}}, "either `max` or `min`"),
        ({"monitors": {"q": QUEUE | {"query": "up{a=$release}"}}}, "outside quotes"),
        ({"monitors": {"q": QUEUE | {"query": 'up{a="$relase"}'}}}, "did you mean 'release'"),
        ({"monitors": {"errors": QUEUE}}, "listed twice"),
        ({"monitors": {"q": QUEUE}, "stages": [{"shadow": 100, "for": 0}]}, "only in canary"),
    ],
)
def test_a_monitor_that_could_not_work_is_refused(fields, why):
    with pytest.raises(ValidationError, match=why):
        documents.policy(**fields)


def gauge(name, value, release):
    return f"""
      - record: {name}
        expr: vector({value})
        labels: {{release: {release}}}"""


async def test_a_real_prometheus_holds_clears_and_rolls_back(idle_system, tmp_path):
    system = idle_system
    await system.start("canary", "canary-2")
    rules = "groups:\n  - name: guard\n    rules:" + "".join(
        gauge("queue", *series) for series in ((1, "v1"), (1, "v2.0"), (9, "v2x0"), (3.2, "v3"))
    )
    async with prometheus(tmp_path, rules=rules) as url:
        queries = {
            "queue": 'queue{release=~"$release"} / ignoring(release) queue{release="${baseline}"}',
            "scalar": 'scalar(queue{release="v1"})',
            "absent": 'nothing{service="$service"}',
            "idle": "0 / 0",
            "broken": "sum(",
            "range": "queue[1m]",
        }
        each = {"url": url, "max": 2, "for": "1s", "every": "1s"}
        monitors = {name: each | {"query": query} for name, query in queries.items()}
        await system.service(stages=canary(10), monitors=monitors)

        await system.roll_out("v2.0")
        lacks = (
            "absent has no reading: the query gave no data",
            "idle has no reading: the query gave NaN",
            "parse error",
            "range has no reading: the query must give a scalar or an instant vector",
        )
        await system.status_when(
            lambda s: (
                {c.check for c in s.checks if c.result == "clear"} == {"queue", "scalar"}
                and all(lack in s.waiting_for for lack in lacks)
            )
        )

        await rollout.abort(system.ops, "guard")
        await system.roll_out("v3")
        status = await system.ended()

    assert status.reason.startswith("v3 rolled back: monitor queue is 3.2, limit 2 (past it in")
    terminal = tables.terminal()
    with terminal.capture() as shown:
        terminal.print(tables.status(status.model_dump(mode="json")))
    row = next(line.split() for line in shown.get().splitlines() if line.startswith("queue"))
    assert row[3:] == ["3.2", "-", "2", "breach"]


async def test_a_monitor_that_hangs_delays_no_other_check_and_shadow_reads_none(system):
    server = await system.upstream(lambda _: asyncio.Event().wait())
    stages = [{"shadow": 100, "for": HOUR}, *canary(50)]
    await system.service(stages=stages, monitors={"queue": QUEUE | {"url": server.url}})
    candidate = await system.roll_out("v2")
    await system.who_serves(10)
    await system.counted(10)
    assert not server.calls

    await rollout.approve(system.ops, "guard", early=True)
    await system.status_when(lambda _: server.calls)
    candidate.behaviour = lax
    async with system.traffic():
        status = await system.ended()

    assert "weakening" in status.reason


@pytest.mark.parametrize("status", [307, 400])
@pytest.mark.parametrize(
    ("secret", "header"),
    [
        ("s3cret", "Bearer s3cret"),
        ("me:s3cret", f"Basic {base64.b64encode(b'me:s3cret').decode()}"),
        ("s3cret\nmore", None),
        ("", None),
    ],
)
async def test_a_secret_goes_only_to_the_monitors_origin_and_into_no_message(
    monkeypatch, secret, header, status
):
    monkeypatch.setenv("LASTGOOD_SECRET_PROM", secret)

    def redirect(call):
        echo = {"error": call.headers["Authorization"]}
        return web.json_response(echo, status=status, headers={"Location": elsewhere.url})

    async with (
        Upstream() as elsewhere,
        Upstream(redirect) as server,
        aiohttp.ClientSession() as session,
    ):
        monitor = Monitor.model_validate(QUEUE | {"url": server.url, "credential": "prom"})
        with pytest.raises(Unavailable) as failure:
            await promql.values(session, monitor, "queue")

    assert [call.headers["Authorization"] for call in server.calls] == [header] * bool(header)
    assert not elsewhere.calls
    assert (header or "s3cret") not in str(failure.value)
