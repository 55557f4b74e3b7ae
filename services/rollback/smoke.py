"""Asks a release the policy's smoke requests, at its `shadow_upstream`."""

import asyncio
import json

from ..core.errors import LastgoodError
from ..core.grading.examiner import Examiner
from ..core.model.events import BROKEN, Request
from ..core.model.manifest import Release
from ..core.model.policy import Policy, Smoke
from ..core.model.status import SmokeResult
from ..core.protocols.apis import api_for
from ..core.protocols.assembly import ActsAtProvider
from ..core.upstream.client import Session
from ..core.upstream.shadow_call import ShadowCall

_PATIENCE = 10
"""Seconds. Someone is waiting to hear that their kill worked."""


async def smoke_test(policy: Policy, release: Release) -> tuple[SmokeResult, ...]:
    if not policy.smoke:
        return ()
    policy = policy.model_copy(update={"timeout": min(policy.timeout, _PATIENCE)})
    async with Session() as session:
        asked = (_ask(session, policy, release, smoke) for smoke in policy.smoke)
        return tuple(await asyncio.gather(*asked))


async def _ask(session: Session, policy: Policy, release: Release, smoke: Smoke) -> SmokeResult:
    route = smoke.route or policy.routes[0]

    def result(passed: bool, said: str, seconds: float = 0) -> SmokeResult:
        milliseconds = round(seconds * 1000, 1)
        return SmokeResult(route=route, passed=passed, said=said, milliseconds=milliseconds)

    method, path = route.split()
    api, headers = api_for(policy, path), {"content-type": "application/json"}
    headers |= dict(api.headers)
    headers |= {name.lower(): value for name, value in smoke.headers.items()}
    body = b"" if smoke.body is None else json.dumps(smoke.body).encode()
    if not release.manifest.shadow_upstream:
        return result(False, f"not sent: {release.name} has no shadow_upstream")
    try:
        examiner = Examiner(policy, release)
        [call] = ShadowCall.to_each(api, policy, [release], Request(method, path, headers, body))
    except ActsAtProvider:
        return result(False, "not sent: it would run a tool at the provider")
    except LastgoodError as error:
        return result(False, f"not sent: {error}")

    answer = await call.send(session)
    rank = examiner.read(api, answer).rank
    if answer.status <= BROKEN:
        return result(False, "no answer", answer.seconds)
    if rank < 0 or not policy.verdicts:
        unreadable = ", unreadable" if rank < 0 and answer.status < 300 else ""
        return result(rank >= 0, f"status {answer.status}{unreadable}", answer.seconds)
    verdict = policy.verdicts.labels[rank]
    if smoke.expect and smoke.expect.casefold() != verdict.casefold():
        return result(False, f"{verdict}, not {smoke.expect}", answer.seconds)
    return result(True, verdict, answer.seconds)
