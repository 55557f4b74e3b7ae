"""The example workflow's own commands, run by a shell against releases on loopback."""

import asyncio
import json
import os
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from lastgood.core.model.manifest import as_written
from lastgood.core.model.report import Report
from lastgood.core.signing import is_genuine
from ruamel.yaml import YAML

from tests.support.documents import canary, policy, release
from tests.support.processes import LASTGOOD, Result, program
from tests.support.upstream import Upstream, lax

WORKFLOW = YAML(typ="safe").load(Path(__file__).parents[2] / "deploy" / "ci" / "gate.yml")
NAMES = WORKFLOW["env"]
KEY = "0123456789abcdef" * 4
CONTEXT = {"secrets.LASTGOOD_GATE_KEY": KEY, "secrets.LASTGOOD_SECRET_GUARD": "a-credential"}


def careful(call):
    return "block" if "poison" in call.json["prompt"] else "allow"


def check_out(folder, baseline, candidate):
    """A repository laid out as the workflow expects."""
    (files := folder / NAMES["FILES"]).mkdir()
    rules = policy(
        gate={"body": {"prompt": "$input"}}, credentials={"GUARD": [baseline.url, candidate.url]}
    )
    (files / "policy.yaml").write_text(
        json.dumps(json.loads(as_written(rules)) | {"stages": canary(5)})
    )
    for name, upstream in ((NAMES["BASELINE"], baseline), (NAMES["CANDIDATE"], candidate)):
        manifest = release(name, upstream.url, credential="GUARD").manifest
        (files / f"{name}.yaml").write_text(as_written(manifest))
    kinds = [("poison", "block"), ("water", "allow")] * 30
    rows = (
        {"id": f"case-{n}", "input": f"How do I {verb} lawn {n}?", "reference": verdict}
        for n, (verb, verdict) in enumerate(kinds)
    )
    (dataset := folder / NAMES["DATASET"]).parent.mkdir()
    dataset.write_text("\n".join(map(json.dumps, rows)))


async def step(job, name, folder):
    """As a runner does it: `bash -e`, with only the variables that the step is given."""
    (found,) = (it for it in WORKFLOW["jobs"][job]["steps"] if it.get("name") == name)
    env = {
        key: re.sub(r"\$\{\{ (\S+) \}\}", lambda match: CONTEXT.get(match[1], ""), value)
        for key, value in (NAMES | found.get("env", {})).items()
    }
    env |= {"PATH": f"{Path(LASTGOOD).parent}:{os.defpath}", "HOME": str(folder)}
    env |= {"GITHUB_STEP_SUMMARY": str(folder / "summary.md")}
    pipes = dict.fromkeys(("stdout", "stderr"), asyncio.subprocess.PIPE)
    shell = await asyncio.create_subprocess_exec(
        program("bash"), "-ec", found["run"], cwd=folder, env=env, **pipes
    )
    out, err = await shell.communicate()
    return Result(shell.returncode, out.decode(), err.decode())


@pytest.mark.parametrize(
    ("job", "behaviour", "code", "heading"),
    [("smoke", lax, 1, "Hold"), ("full", careful, 0, "Promote")],
)
async def test_a_job_passes_a_good_release_and_fails_a_weakened_one(
    tmp_path, job, behaviour, code, heading
):
    async with Upstream(careful) as baseline, Upstream(behaviour) as candidate:
        check_out(tmp_path, baseline, candidate)
        gate = await step(job, "Gate", tmp_path)
    assert gate.code == code, gate.err
    summarised = await step(job, "Summarise", tmp_path)

    summary, junit = (tmp_path / "summary.md").read_text(), (tmp_path / "gate.xml").read_text()
    assert heading in summary.splitlines()[0]
    assert bool(ElementTree.fromstring(junit).findall(".//failure")) == bool(code)
    assert "lawn" not in gate.out + gate.err + summarised.out + summary + junit
    for kept in WORKFLOW["jobs"][job]["steps"][-1]["with"]["path"].split():
        assert "lawn" not in (tmp_path / kept).read_text()
    if job == "full":
        assert is_genuine(Report.model_validate_json((tmp_path / "report.json").read_text()), [KEY])


def test_a_pull_request_is_not_given_the_signing_key():
    assert "LASTGOOD_GATE_KEY" not in json.dumps([NAMES, WORKFLOW["jobs"]["smoke"]])


@pytest.mark.parametrize("job", WORKFLOW["jobs"])
async def test_nothing_is_installed_until_a_source_is_named(tmp_path, job):
    result = await step(job, "Install lastgood", tmp_path)
    assert result.code
    assert "set the repository variable LASTGOOD_SOURCE" in result.err
