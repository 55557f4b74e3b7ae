"""schemathesis drives a real console from its own OpenAPI document."""

import asyncio
import re
from datetime import UTC, datetime

import schemathesis
from hypothesis import HealthCheck, Phase, given
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from ..support.documents import canary
from ..support.seeded import seeded
from ..support.system import TOKEN

CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]
EXAMPLES = 7


def pinned(value, url):
    """Whatever could be an address becomes that of a server of the test's own."""
    if isinstance(value, dict):
        return {pinned(key, url): pinned(item, url) for key, item in value.items()}
    if isinstance(value, list):
        return [pinned(item, url) for item in value]
    return url if isinstance(value, str) and re.search(r":\s*/\s*/", value) else value


def aimed(fields, known):
    """Random names find nothing, so most cases are given those of the running rollout."""
    if isinstance(fields, list):
        return [aimed(item, known) for item in fields]
    if isinstance(fields, dict):
        return {key: known.get(key) or aimed(item, known) for key, item in fields.items()}
    return fields


def fuzz(operation, url, candidate):
    statuses = set()
    cases = st.one_of(operation.as_strategy(generation_mode=mode) for mode in GenerationMode)

    @seeded(EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(cases, st.sampled_from([True, True, False]))
    def holds(case, aim):
        known = {"service": "guard", "key": "guard", "name": "a-token", "release": candidate}
        known |= dict.fromkeys(("time", "started_at"), datetime.now(UTC).isoformat())
        if aim:
            case.path_parameters = aimed(case.path_parameters, known)
            case.query, case.body = aimed(case.query, known), aimed(case.body, known)
            case.headers.pop("x-lastgood-actor", None)
        case.body = pinned(case.body, url)
        case.headers["Authorization"] = f"Bearer {TOKEN}"
        statuses.add(case.call_and_validate(checks=CHECKS, timeout=60).status_code)

    holds()
    return statuses


async def test_no_request_gets_a_5xx_or_an_answer_that_the_document_does_not_describe(call, system):
    await system.start("gateway", "shadow", "canary")
    stable = await system.service(stages=canary(25))
    schema = schemathesis.openapi.from_dict(await (await call("GET", "/openapi.json")).json())
    schema.validate()
    schema.config.update(base_url=system.urls["console"])
    schema.config.generation.update(with_security_parameters=False)
    seen = {}

    operations = [result.ok() for result in schema.get_all_operations()]
    # A new policy could keep the next rollout from starting.
    for n, operation in enumerate(sorted(operations, key=lambda one: "apply" in one.path)):
        if not (await system.store.services.read("guard")).running:
            await system.roll_out(candidate := f"candidate-{n}")
            await system.who_serves(5)
        seen[operation.label] = await asyncio.to_thread(fuzz, operation, stable.url, candidate)

    assert not any(401 in statuses for statuses in seen.values())
    assert 200 in seen["POST /api/v1/services/{service}/kill"]
    assert 200 in seen["POST /api/v1/tokens"]
    assert 202 in seen["POST /api/v1/events"]
