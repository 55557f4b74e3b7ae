"""What only a whole process shows: what it loads, and how it ends."""

import os
import subprocess

import pytest

from ..support.processes import LASTGOOD, lastgood

_SERVERS = {"faust", "kafka", "numpy", "aiohttp", "redis"}


@pytest.mark.parametrize(
    ("command", "needless"),
    [
        ("kill guard --reason paged", {*_SERVERS, "pydantic", "cyclopts"}),
        ("dataset import golden.jsonl", {*_SERVERS, "pydantic", "rich"}),
        ("gate list", _SERVERS),
        ("gate show nothing", _SERVERS),
        ("refine --list", _SERVERS),
    ],
)
async def test_a_quick_command_imports_nothing_heavy(desk, dead_console, command, needless):
    env = {"PYTHONPROFILEIMPORTTIME": "1", "LASTGOOD_URL": dead_console}

    result = await lastgood(*command.split(), env=env)

    loaded = {line.rpartition("|")[2].strip() for line in result.err.splitlines()}
    assert "lastgood.console.client" in loaded
    assert not needless & loaded


def test_a_command_that_is_cut_short_by_its_reader_does_not_report_success():
    reader, writer = os.pipe()
    os.close(reader)

    with os.fdopen(writer) as pipe:
        ended = subprocess.run([LASTGOOD, "dataset", "schema"], stdout=pipe, stderr=subprocess.PIPE)

    assert (ended.returncode, ended.stderr) == (141, b"")
