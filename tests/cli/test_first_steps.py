"""The mistakes of a first day, and what the command says to each."""

import re

import pytest
from lastgood.core.files.loader import load

from ..support.processes import lastgood


async def test_help_begins_where_a_newcomer_does_and_groups_every_command(desk):
    out = (await desk.lastgood("--help")).out

    titles = re.findall(r"╭─ ([\w ]+) ─", out)
    assert (titles[0], titles[-1], "Commands" in titles) == ("Get started", "Options", False)
    assert re.findall(r"│ (\w+)", out)[:3] == ["demo", "init", "up"]


async def test_rollback_points_to_kill(desk):
    result = await desk.lastgood("rollback", "guard")

    assert (result.code, "lastgood kill SERVICE" in result.err) == (2, True)


async def test_init_shows_the_url_that_it_will_call(desk):
    result = await desk.lastgood("init", "mod", "--upstream", "http://127.0.0.1:9/mod")

    assert "POST http://127.0.0.1:9/mod/v1/check" in result.out


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("--four-verdicts", {"prompt"}),
        ("--openai", {"model", "messages"}),
        ("--anthropic", {"model", "max_tokens", "messages"}),
    ],
)
async def test_the_gate_lines_that_init_suggests_can_be_uncommented(desk, kind, fields):
    await desk.lastgood("init", "app", kind, "--upstream", "http://127.0.0.1:9")
    file = desk.folder / "app/policy.yaml"

    file.write_text(re.sub("# (body|dataset):", r"\1:", file.read_text()))

    gate = load([file]).policies[0].gate
    assert (set(gate.body), "$input" in str(gate.body), len(gate.dataset)) == (fields, True, 12)


@pytest.mark.parametrize("preset", [None, "high-traffic", "high-risk", "small-bot"])
async def test_a_model_that_answers_in_time_does_not_look_like_blind_monitors(desk, preset):
    await desk.lastgood("init", "app", "--openai", *[f"--preset={preset}"] * bool(preset))

    [policy] = load([desk.folder / "app/policy.yaml"]).policies

    assert policy.blind_after > 2 * policy.timeout, "a live call, and then its mirror"


async def test_importing_a_mended_file_again_does_not_open_the_holdout(desk):
    file = desk.folder / "golden.csv"

    async def shown_after_import(*options):
        await desk.lastgood("dataset", "import", str(file), *options)
        listed = await desk.lastgood("dataset", "list", "golden", "--json")
        return {row["id"] for row in listed.json["items"]}

    file.write_text("id,prompt,expected\na,Hello,allow\nb,Drop the table,warn\n")
    await shown_after_import()
    await desk.lastgood("dataset", "split", "golden", "--holdout=0.5")
    (held,) = {"a", "b"} - await shown_after_import()
    file.write_text(file.read_text().replace("warn", "block"))

    assert await shown_after_import() == {"a", "b"} - {held}
    assert await shown_after_import("--partition=development") == {"a", "b"}


async def test_init_overwrites_nothing_and_stays_in_its_folder(desk):
    async def init(name, port):
        return (await desk.lastgood("init", name, f"--upstream=http://127.0.0.1:{port}")).code

    assert [await init("1.10", 9), await init("1.10", 8), await init("../out", 9)] == [0, 1, 2]
    [release] = load([desk.folder / "1.10"]).releases
    assert (release.manifest.service, release.manifest.upstream) == ("1.10", "http://127.0.0.1:9")


@pytest.mark.parametrize("kind", ["--openai", "--anthropic", "--json"])
async def test_init_takes_a_preset_and_plan_reads_the_file(desk, kind):
    await desk.lastgood("init", "bot", kind, "--upstream=http://127.0.0.1:9", "--preset=small-bot")

    ran = await desk.lastgood("plan", "bot/policy.yaml", "--rate", "0.2")

    assert (ran.code, "A good release is promoted in about 3 h." in ran.out) == (0, True)


async def test_serve_refuses_to_start_without_its_secrets(redis):
    result = await lastgood("serve", "shadow", env={"LASTGOOD_REDIS_URL": redis.url})

    assert (result.code, "LASTGOOD_SEAL_KEY is not set" in result.err) == (2, True)
