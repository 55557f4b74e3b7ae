"""Jobs are the real command, in a child process, as the visitor."""

import asyncio
import json
import sys
from dataclasses import replace

import psutil
import pytest
from lastgood.core.errors import BadInput, Forbidden, NotFound, Refused
from lastgood.ops import jobs, report, tokens

from ...support.desk import by_prompt, golden
from ...support.system import TOKEN
from ...support.waiting import until

FILES = {"golden.jsonl": "".join(json.dumps(row) + "\n" for row in golden()).encode()}
GATE = jobs.command("gate run", "guard", "v2", dataset="golden.jsonl")


async def never(call):
    await asyncio.Event().wait()


async def ended(system, job):
    async def has_ended():
        return (await jobs.find(system.ops, job.id)).state != "running"

    await until(has_ended)
    return await jobs.find(system.ops, job.id)


@pytest.mark.parametrize("value", ["--files", "-o", "/etc/x", "../token", "..", "~", "a/b", "a\n"])
def test_a_name_can_be_neither_a_flag_nor_a_path(value):
    with pytest.raises(BadInput, match="is not a name"):
        jobs.command("gate run", "guard", value)
    with pytest.raises(BadInput, match="is not a name"):
        jobs.command("gate run", dataset=value)


def test_text_stays_the_value_of_its_option():
    made = jobs.command("refine", focus=jobs.Text("--files /"), passes=0, accept=False, model="")

    assert made == ["refine", "--focus=--files /", "--passes=0"]


async def test_a_job_runs_on_this_console_as_whoever_asked(system, console, monkeypatch, tmp_path):
    monkeypatch.setenv("LASTGOOD_URL", "not this console")
    monkeypatch.setenv("LASTGOOD_GATE_KEY", "k" * 32)
    await system.service(by_prompt)
    await system.release("v2", lambda call: "allow")
    token = (await tokens.create(system.ops, "release-team", "operator")).secret
    asker = replace(system.ops, actor="release-team")

    job = await jobs.start(asker, "gate", "a gate", GATE, token=token, url=console, files=FILES)
    job = await ended(system, job)

    assert (job.state, job.exit_code, job.result["recommendation"]) == ("done", 1, "hold")
    assert (job.progress.step, job.progress.done) == (job.result["id"], job.progress.total)
    assert (await report.history(system.ops, "guard"))[-1].actor == "release-team"
    kept = b"".join(f.read_bytes() for f in tmp_path.glob(".lastgood/jobs/**/*") if f.is_file())
    assert b"hostile" not in kept
    assert token.encode() not in kept
    assert await jobs.listed(system.ops) == [job]


async def test_jobs_are_bounded_and_say_how_they_ended(system, console, monkeypatch):
    monkeypatch.setattr(jobs, "AT_ONCE", 1)
    await system.service(by_prompt)

    def start(context=system.ops):
        return jobs.start(context, "gate", "a gate", GATE, token=TOKEN, url=console, files=FILES)

    failed = await ended(system, await start())
    assert (failed.state, failed.exit_code, failed.result) == ("failed", 2, None)
    assert "v2" in failed.messages[-1]

    await system.release("v2", never)
    job = await start()
    with pytest.raises(Refused, match="running already"):
        await start()
    with pytest.raises(Forbidden):
        await start(replace(system.ops, role="viewer"))
    # By its folder, since a process that has only just begun shows no arguments.
    [child] = [it for it in psutil.process_iter(["cwd"]) if job.id in str(it.info)]
    child.kill()
    assert (await ended(system, job)).state == "interrupted"
    with pytest.raises(NotFound):
        await jobs.find(system.ops, "..")


async def test_a_job_is_interrupted_when_its_console_is_killed(system, console):
    await system.service(by_prompt)
    candidate = await system.release("v2", never)
    starts_and_waits = f"""
import asyncio, sys
from lastgood.ops import jobs, context
asker = context.Context(None, None, None, "tester", "admin")
asyncio.run(jobs.start(asker, "gate", "", {GATE}, token={TOKEN!r}, url={console!r}, files={FILES}))
sys.stdin.read()
"""
    parent = await asyncio.create_subprocess_exec(
        sys.executable, "-c", starts_and_waits, stdin=asyncio.subprocess.PIPE
    )
    try:
        [job] = await until(lambda: jobs.listed(system.ops))
        await until(lambda: candidate.calls)
        [child] = psutil.Process(parent.pid).children()
        assert child.nice() > psutil.Process().nice()
    finally:
        parent.kill()
        await parent.communicate()

    job = await ended(system, job)
    assert (job.state, job.is_cancelled) == ("interrupted", False)
    assert f"gate resume {job.progress.step}" in job.messages[-1]
