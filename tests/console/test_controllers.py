"""Argo and Flagger are not run here; their requests are made from the examples in the docs."""

import re
from pathlib import Path

import pytest
from lastgood.canary import changes
from lastgood.ops import rollout
from ruamel.yaml import YAML

from ..support.documents import canary
from ..support.upstream import lax

PAGE = (Path(__file__).parents[2] / "docs/integrations.md").read_text()
EXAMPLES = {
    example["kind"]: example
    for example in map(
        YAML(typ="safe").load, re.findall(r"```yaml\n(apiVersion.*?)```", PAGE, re.S)
    )
}
CONSOLE = "http://lastgood-console.lastgood:8700"
STAGES = [{"shadow": 100, "for": "1h"}, *canary(25)]
CHECKS = {"pre-rollout", "rollout"}


@pytest.fixture
async def argo(call, grant):
    token = await grant("viewer", "argo")
    [metric] = EXAMPLES["AnalysisTemplate"]["spec"]["metrics"]
    web = metric["provider"]["web"]
    steps = EXAMPLES["Rollout"]["spec"]["strategy"]["canary"]["steps"]
    goals = [step["analysis"]["args"][0]["value"] for step in steps if "analysis" in step]

    async def measure(release, to):
        args = {"service": "guard", "release": release, "to": to, "token": token}

        def filled(text):
            return re.sub(r"{{ *args\.(\w+) *}}", lambda match: args[match[1]], text)

        headers = {header["key"]: filled(header["value"]) for header in web["headers"]}
        response = await call("GET", filled(web["url"]).removeprefix(CONSOLE), None, headers)
        return (await response.json())[web["jsonPath"].strip("{$.}")]

    async def verdicts(release):
        """To start, to serve 25%, and to be promoted."""
        return [await measure(release, to) for to in goals]

    return verdicts


@pytest.fixture
async def flagger(call, grant):
    token = await grant("viewer", "flagger")

    async def succeeding(release, service="guard", **metadata):
        """The types of the hooks that Flagger would take for a success."""
        found = set()
        for hook in EXAMPLES["Canary"]["spec"]["analysis"]["webhooks"]:
            body = {"name": "guard", "namespace": "ai", "phase": "Progressing", "checksum": "85d5"}
            body["metadata"] = hook["metadata"] | {"release": release, "token": token} | metadata
            path = hook["url"].removeprefix(CONSOLE).replace("guard", service)
            if (await call("POST", path, None, json=body)).status <= 202:
                found.add(hook["type"])
        return found

    return succeeding


async def test_a_controller_goes_no_further_than_the_rollout_has_come(system, argo, flagger):
    await system.service(stages=STAGES)
    assert await argo("v2") == ["pending"] * 3
    assert await flagger("v2") == {"confirm-rollout"}

    await system.roll_out("v2")
    assert await argo("v2") == ["pass", "pending", "pending"]
    assert await flagger("v2") == {"confirm-rollout", *CHECKS}

    await rollout.approve(system.ops, "guard", early=True)
    assert await argo("v2") == ["pass", "pass", "pending"]
    assert await flagger("v2") == {"confirm-rollout", *CHECKS, "confirm-traffic-increase"}
    assert "confirm-traffic-increase" not in await flagger("v2", to="26")

    await rollout.pause(system.ops, "guard")
    assert await argo("v2") == ["pending"] * 3
    assert await flagger("v2") == {"confirm-rollout", *CHECKS}

    await rollout.resume(system.ops, "guard")
    await system.promote()
    # Another revision under the same name does not get to start.
    assert await argo("v2") == ["fail", "pass", "pass"]
    assert await flagger("v2") == {*CHECKS, "confirm-traffic-increase", "confirm-promotion"}

    for other in ("v1", "v3"):
        assert await argo(other) == ["pending"] * 3
        assert await flagger(other) == {"confirm-rollout"}


async def test_a_breach_rolls_back_the_release_and_not_its_successor(system, argo, flagger):
    await system.start("gateway", "shadow", "canary")
    await system.service(stages=STAGES)
    await system.roll_out("v2", lax)
    async with system.traffic():
        await system.ended()

    await system.roll_out("v3")

    assert (await argo("v2"), await flagger("v2")) == (["fail"] * 3, {"rollback"})
    assert await flagger("v3") == {"confirm-rollout", *CHECKS}


@pytest.mark.parametrize("ending", ["abort", "blind"])
async def test_a_controller_rolls_back_when_exposure_must_end(system, argo, flagger, ending):
    await system.service(stages=canary(25))
    await system.roll_out("v2")

    async def go_blind(state, now):
        return changes.hold(state, "blind", "no evidence", now)

    if ending == "abort":
        await rollout.abort(system.ops, "guard")
    else:
        await system.ops.change("guard", go_blind)

    assert (await argo("v2"), await flagger("v2")) == (["fail"] * 3, {"rollback"})


async def test_an_error_neither_promotes_nor_rolls_back(system, flagger):
    await system.service(stages=canary(25))
    await system.roll_out("v2")
    await rollout.abort(system.ops, "guard")

    assert not await flagger("v2", token="wrong")
    assert not await flagger("v2", token="")
    assert not await flagger("v2", padding="x" * 70_000)
    assert not await flagger("v2", service="gaurd")
    assert not await flagger("")
    system.crash_redis()
    assert not await flagger("v2")


async def test_flaggers_own_rollback_aborts_that_rollout_alone(system, call, grant):
    await system.service(stages=STAGES)
    await system.roll_out("v2")
    token = await grant("operator", "flagger")

    async def state_after(phase, release):
        body = {"phase": phase, "metadata": {"release": release, "token": token}}
        response = await call("POST", "/api/v1/flagger/guard/post-rollout", None, json=body)
        assert response.status == 200
        return (await system.status()).state

    assert await state_after("Succeeded", "v2") == "shadow"
    assert await state_after("Failed", "v1") == "shadow"
    assert await state_after("Failed", "v2") == "aborted"
    assert "aborted by flagger" in (await system.status()).reason
