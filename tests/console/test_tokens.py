import asyncio
import json
from typing import get_args

import pytest
from lastgood.cli import token as commands
from lastgood.core.errors import BadInput, NotFound, Refused
from lastgood.core.model.access import Role
from lastgood.core.store import keys
from lastgood.ops import report, tokens
from lastgood.rollback import backup

from ..support import documents
from ..support.system import TOKEN

SERVICES = "/api/v1/services"


async def test_a_token_is_created_used_and_revoked_from_the_command_line(
    call, system, monkeypatch, capsys
):
    monkeypatch.setenv("LASTGOOD_URL", system.urls["console"])
    monkeypatch.setenv("LASTGOOD_TOKEN", TOKEN)
    monkeypatch.setenv("LASTGOOD_ACTOR", "root")
    await system.start("console-2")

    async def run(line):
        await asyncio.to_thread(commands.app, line, result_action="return_value")
        return capsys.readouterr().out.strip()

    secret = await run("create wall --role viewer")
    assert (await call("GET", SERVICES, secret, via="console-2")).status == 200
    assert await run("revoke wall") == "wall is revoked"

    assert (await call("GET", SERVICES, secret, via="console-2")).status == 401
    assert "nothing changed" in await run("revoke wall")
    assert (await run("list")).count("by root") == 2
    assert "wall was given the role viewer" in await run("history")
    trail = json.loads(await run("history --json"))
    assert [(d["action"], d["actor"]) for d in trail] == [("grant", "root"), ("revoke", "root")]
    assert get_args(commands.Role) == get_args(Role)


async def test_redis_holds_nothing_that_opens_the_door(call, system, grant):
    secret = await grant("admin")

    [(field, value)] = (await system.store.redis.hgetall(keys.TOKENS)).items()

    assert secret.removeprefix("lastgood_").encode() not in field + value
    for guess in (field.decode(), f"lastgood_{field.decode()}", secret[:-1], "wröng"):
        assert (await call("GET", SERVICES, guess)).status == 401


async def test_a_name_has_one_valid_token_and_is_free_again_once_revoked(call, system, grant):
    raced = await asyncio.gather(*(grant("viewer", "ci") for _ in range(5)), return_exceptions=True)
    [old] = [secret for secret in raced if not isinstance(secret, Refused)]
    await tokens.revoke(system.ops, "ci")

    new = await grant("operator", "ci")

    assert [(await call("GET", SERVICES, secret)).status for secret in (old, new)] == [401, 200]
    with pytest.raises(NotFound, match="no token 'cii'"):
        await tokens.revoke(system.ops, "cii")
    with pytest.raises(BadInput, match="already uses the name"):
        await grant("operator", "LastGood")


async def test_a_restore_brings_back_lost_tokens_and_no_revoked_one(call, system, grant, tmp_path):
    await system.service()
    secret, older, newer = await grant("admin"), tmp_path / "older", tmp_path / "newer"
    await backup.export(system.store, older)
    assert (await call("POST", "/api/v1/tokens/admin/revoke", secret)).status == 200
    await backup.export(system.store, newer)

    async def status_after_restoring(file):
        await backup.restore_from(system.store, file, "tester")
        return (await call("GET", SERVICES, secret)).status

    assert await status_after_restoring(older) == 401
    await system.store.redis.delete(keys.TOKENS)
    assert await status_after_restoring(older) == 200
    assert await status_after_restoring(newer) == 401
    assert (await call("GET", "/api/v1/tokens")).status == 200  # The built-in token remains.


@pytest.mark.parametrize(
    ("claim", "actor"), [(None, "pager"), ("pager", "pager"), ("ci", "pager (as ci)")]
)
async def test_the_audit_names_the_token_whoever_its_caller_claims_to_be(
    call, system, grant, claim, actor
):
    await system.apply(policies=[documents.policy()], releases=[documents.release("v1")])
    secret, headers = await grant("operator", "pager"), claim and {"X-Lastgood-Actor": claim}

    await call("POST", f"{SERVICES}/guard/adopt", secret, headers, json={"release": "v1"})

    last = (await report.history(system.ops, "guard"))[-1]
    assert (last.action, last.actor) == ("adopt", actor)


async def test_only_an_admin_changes_a_policy(call, system, grant):
    await system.apply(policies=[documents.policy()])
    operator, admin = await grant("operator"), await grant("admin")

    async def apply(secret, **changes):
        policy = documents.policy(**changes).model_dump(mode="json", exclude_unset=True)
        return (await call("POST", "/api/v1/apply", secret, json={"policies": [policy]})).status

    assert await apply(operator) == 200
    assert await apply(operator, checks={"weakening": 0.9}) == 403
    assert await apply(operator, service="other") == 403
    assert await apply(admin, checks={"weakening": 0.9}) == 200


async def test_without_redis_a_named_token_is_neither_trusted_nor_called_wrong(call, system, grant):
    secret = await grant("viewer")

    system.crash_redis()

    assert (await call("GET", "/openapi.json", secret)).status == 503
    assert (await call("GET", "/readyz", None)).status == 503
