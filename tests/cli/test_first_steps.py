"""The mistakes of a first day, and what the command says to each."""

import re

import pytest
from lastgood.core.files.loader import load

from ..support.processes import lastgood, up


async def test_help_begins_where_a_newcomer_does_and_groups_every_command():
    out = (await lastgood("--help")).out

    titles = re.findall(r"╭─ ([\w ]+) ─", out)
    assert (titles[0], titles[-1], "Commands" in titles) == ("Get started", "Options", False)
    assert re.findall(r"│ (\w+)", out)[:3] == ["demo", "init", "up"]


async def test_rollback_points_to_kill():
    result = await lastgood("rollback", "guard")

    assert (result.code, "lastgood kill SERVICE" in result.err) == (2, True)


async def test_init_shows_the_url_that_it_will_call(tmp_path):
    result = await lastgood("init", "mod", "--upstream", "http://127.0.0.1:9/mod", cwd=tmp_path)

    assert "POST http://127.0.0.1:9/mod/v1/check" in result.out


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("--four-verdicts", {"prompt"}),
        ("--openai", {"model", "messages"}),
        ("--anthropic", {"model", "max_tokens", "messages"}),
    ],
)
async def test_the_gate_lines_that_init_suggests_can_be_uncommented(tmp_path, kind, fields):
    await lastgood("init", "app", kind, "--upstream", "http://127.0.0.1:9", cwd=tmp_path)
    file = tmp_path / "app/policy.yaml"

    file.write_text(re.sub("# (body|dataset):", r"\1:", file.read_text()))

    gate = load([file]).policies[0].gate
    assert (set(gate.body), "$input" in str(gate.body), len(gate.dataset)) == (fields, True, 12)


async def test_up_says_which_secret_is_missing(tmp_path):
    await lastgood("init", "--openai", "--upstream", "http://127.0.0.1:9", cwd=tmp_path)

    async with up(tmp_path, "chat") as running:
        assert "LASTGOOD_SECRET_OPENAI is not set" in await running.end()
