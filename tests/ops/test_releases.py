"""A service's versions and past rollouts, and bringing a version back."""

import pytest
from lastgood.core.errors import BadInput, NotFound, Refused
from lastgood.core.store import keys
from lastgood.core.store.archive import Archive
from lastgood.ops import releases, rollout

from ..support import documents
from ..support.desk import by_prompt
from ..support.documents import canary
from ..support.system import TOKEN


@pytest.fixture
async def past(idle_system):
    """v1 to v3 were each stable, v4 was killed, v5 aborted, and v6 never tried."""
    system = idle_system
    await system.service(stages=canary(100), drill=False)
    for name in ("v2", "v3"):
        await system.roll_out(name)
        await system.promote()
    await system.roll_out("v4")
    await system.kill()
    await system.roll_out("v5")
    await rollout.abort(system.ops, "guard", "not today")
    await system.release("v6", origin={"release": "v3", "how": "refined"})
    return system


async def listed(system):
    return {one.release: one for one in (await releases.versions(system.ops, "guard")).versions}


async def endings(system):
    page = await releases.rollouts(system.ops, "guard")
    return [(one.candidate, one.baseline, one.outcome) for one in page.rollouts]


async def test_each_version_has_its_origin_and_fate_in_order_of_registration(past):
    await past.roll_out("a-late-one")

    found = await listed(past)

    assert [(name, one.origin, one.fate) for name, one in found.items()] == [
        ("v1", "initial", "superseded"),
        ("v2", "edited", "previous"),
        ("v3", "edited", "stable"),
        ("v4", "edited", "rolled_back"),
        ("v5", "edited", "aborted"),
        ("v6", "refined", "never_rolled_out"),
        ("a-late-one", "edited", "rolling_out"),
    ]
    assert found["v4"].why == "v4 killed by tester: a test"
    assert found["v5"].why == "v5 aborted by tester: not today"
    assert (found["v6"].derived_from, found["v3"].bring_back) == ("v3", None)


@pytest.mark.parametrize("name", ["v1", "v2", "v4", "v5"])
async def test_a_version_comes_back_and_a_kill_of_it_restores_the_one_it_replaced(past, name):
    await past.start("gateway")
    command = (await listed(past))[name].bring_back
    assert command == f"lastgood rollout start guard {name}" + " --retry" * (name == "v4")

    await rollout.start(past.ops, "guard", name, retry="--retry" in command)
    await past.in_step()
    assert (await listed(past))[name].fate == "rolling_out"
    assert set(await past.who_serves(5)) == {name}
    await past.promote()
    assert [(await listed(past))[it].fate for it in (name, "v3")] == ["stable", "previous"]
    await past.kill()

    assert set(await past.who_serves(5)) == {"v3"}
    assert (await past.status()).previous == ("v1" if name == "v2" else "v2")
    assert (await endings(past))[0] == (name, "v3", "rolled_back")


async def test_a_release_that_was_killed_while_stable_is_only_a_candidate_when_retried(past):
    await past.kill("v3")
    with pytest.raises(Refused, match="--retry"):
        await rollout.start(past.ops, "guard", "v3")

    await rollout.start(past.ops, "guard", "v3", retry=True)
    await rollout.abort(past.ops, "guard")

    found = await listed(past)
    assert [found[name].fate for name in ("v1", "v2", "v3")] == ["previous", "stable", "aborted"]


async def test_rollouts_are_paged_from_the_newest_and_keep_their_place(past):
    first = await releases.rollouts(past.ops, "guard", 3)
    await past.roll_out("v7")
    second = await releases.rollouts(past.ops, "guard", 3, first.next)

    both = first.rollouts + second.rollouts
    assert [(one.candidate, one.baseline, one.outcome) for one in both] == [
        ("v5", "v3", "aborted"),
        ("v4", "v3", "rolled_back"),
        ("v3", "v2", "promoted"),
        ("v2", "v1", "promoted"),
    ]
    assert all(one.began < one.ended and one.reason and not one.gated for one in both)
    assert (second.total, second.next) == (5, None)
    with pytest.raises(NotFound, match="no rollout 'nope'"):
        await releases.rollouts(past.ops, "guard", before="nope")


async def test_the_model_of_a_judge_is_no_version(past):
    await past.release("judge-1")
    judges = {"tone": {"model": "judge-1", "pairwise": "The kinder answer."}}
    await past.apply(policies=[documents.policy(judges=judges)])

    found = await releases.versions(past.ops, "guard")

    assert (found.models, found.versions[-1].release) == (("judge-1",), "v6")


async def test_a_kill_of_its_baseline_ends_a_rollout(past):
    await past.roll_out("v7")
    await past.kill("v3")
    await past.roll_out("v8")

    assert (await endings(past))[:2] == [("v8", "v2", "running"), ("v7", "v3", "aborted")]
    assert (await listed(past))["v7"].why == "v3 killed by tester: a test"


async def test_the_past_returns_when_a_restore_puts_older_decisions_into_the_trail(past):
    before, archive = (await listed(past), await endings(past)), Archive(past.store.redis)
    items = [item async for item in archive.items()]
    assert not any("chronicle" in item.key for item in items)
    trail = keys.service("guard", "audit")
    await past.store.redis.xtrim(trail, maxlen=1, approximate=False)
    assert await endings(past) == [("v5", "v3", "aborted")]
    assert (await listed(past))["v3"].fate == "stable"

    await archive.add(items)

    assert (await listed(past), await endings(past)) == before


async def test_a_diff_pairs_files_by_their_field(idle_system):
    def release(name, prompt, logo, **fields):
        request = {"system_prompt": f"{name}.md", "set": {"model": name}}
        files = {f"{name}.md": prompt, "logo": logo, "same": b"x"}
        artifacts = {"logo": "logo", "same": "same"}
        return documents.release(name, files=files, request=request, artifacts=artifacts, **fields)

    system = idle_system
    await system.service()
    one = release("a", b"Be kind.\nBe brief.\n", b"\xff")
    other = release("b", b"Be kind.\nBe exact.", b"\xfe", origin={"release": "a", "how": "edited"})
    await system.apply(releases=[one, other])

    found = await releases.diff(system.ops, "guard", "b")

    assert '- request.set.model: "a"\n+ request.set.model: "b"' in found.fields
    assert [file.diff for file in found.files] == [
        "--- a/a.md\n+++ b/b.md\n@@ -1,2 +1,2 @@\n Be kind.\n-Be brief.\n+Be exact.\n"
        "\\ No newline at end of file\n",
        "a/logo (1 bytes) and b/logo (1 bytes) differ, and are not both UTF-8 text\n",
    ]
    from_stable = await releases.diff(system.ops, "guard", "a")
    assert from_stable.before == "v1"
    assert from_stable.files[0].diff.startswith("--- /dev/null\n+++ a/a.md")
    with pytest.raises(BadInput, match="name one"):
        await releases.diff(system.ops, "guard", "v1")


async def test_the_commands_show_accuracy_from_the_latest_gate_run(idle_system, desk, monkeypatch):
    await idle_system.start("console")
    monkeypatch.setenv("LASTGOOD_URL", idle_system.urls["console"])
    monkeypatch.setenv("LASTGOOD_TOKEN", TOKEN)
    monkeypatch.setenv("LASTGOOD_GATE_KEY", "k" * 32)
    desk.policy(gate={})
    await desk.both(baseline=lambda c: "block" if c.json["prompt"] == "kind 1" else by_prompt(c))
    await desk.lastgood("apply", "guard")
    await desk.lastgood("adopt", "guard", "v1")
    assert "not measured" in (await desk.lastgood("releases", "guard")).out

    ran = await desk.lastgood("gate", "run", "guard", "v2", "--dataset", "golden.jsonl", "--json")
    shown = (await desk.lastgood("releases", "guard")).out
    await desk.lastgood("rollout", "start", "guard", "v2")
    await desk.lastgood("rollout", "abort", "guard", "--reason", "[red]\x1b[2J")

    assert "98.3% on golden@" in shown
    assert "100.0% on golden@" in shown
    assert "lastgood rollout start guard RELEASE\nIt must first pass" in shown
    [one] = (await desk.lastgood("releases", "guard", "--rollouts", "--json")).json["rollouts"]
    assert (one["gated"], one["report"]) == (True, ran.json["id"])
    assert r"[red]\x1b[2J" in (await desk.lastgood("releases", "guard", "--rollouts")).out
    assert '- release: "v2"' in (await desk.lastgood("diff", "guard", "v2", "v1")).out
    assert (await desk.lastgood("diff", "guard", "v2", "--json")).json["before"] == "v1"
    assert "no release 'v9'" in (await desk.lastgood("diff", "guard", "v9")).err
    assert "no service 'gard'" in (await desk.lastgood("releases", "gard")).err
