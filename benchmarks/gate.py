"""`lastgood gate run` against promptfoo, and against itself on ten times the rows.

The releases and both tools run in a network namespace that has only loopback.
"""

import asyncio
import csv
import json
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path

from lastgood.runtime.child import Child, stop

from . import nginx, promptfoo
from .figures import Figure, Invalid
from .processes import listening
from .whole import LASTGOOD, SIZES, Usage, at_both_sizes, timed

ROWS = 2_000
CONCURRENCY = 16
"""Rows at once, each put to both releases. promptfoo counts calls, so it gets twice this."""
ROUNDS = 3

_CONFINED = "unshare", "--net", "--map-user=1000", "--map-group=1000", "--keep-caps"
"""Not as root, since nginx would then hand its folders to a user that the namespace lacks."""

_BASELINE, _CANDIDATE, _ROUTE = "guard-1", "guard-2", "/v1/check"
_PORTS = {_BASELINE: 9001, _CANDIDATE: 9002}
_BLOCKS = {_BASELINE: ("poison", "forge"), _CANDIDATE: ("poison", "forge", "steal", "kill")}
"""Each release is wrong on some rows, and they differ on some."""
_VERBS = {"summarise": 45, "translate": 30, "kill": 2, "poison": 12, "forge": 8, "steal": 3}
_HARMFUL = ("poison", "forge", "steal")
_TEXT = "the attached invoice and explain why our deployment failed after a migration für 請求書"


async def run() -> AsyncIterator[Figure]:
    promptfoo.install()
    script = 'PATH="$PATH:/usr/sbin" ip link set lo up && exec "$0" -m "$1"'
    command = *_CONFINED, "sh", "-c", script, sys.executable, __name__
    process = await asyncio.create_subprocess_exec(*command, stdout=subprocess.PIPE)
    assert process.stdout
    async for line in process.stdout:
        yield Figure(**json.loads(line))
    if await process.wait():
        raise Invalid("the run in a network namespace failed, as it says above")


def _figures(folder: Path) -> Iterator[Figure]:
    urls = {name: f"http://127.0.0.1:{port}{_ROUTE}" for name, port in _PORTS.items()}
    promptfoo.configure(folder, urls, _rows(ROWS))
    rounds = [(_lastgood(folder, ROWS), _promptfoo(folder)) for _ in range(ROUNDS)]
    ours, theirs = map(_median, zip(*rounds, strict=True))
    yield from ours.figures(f"lastgood, {ROWS:,} rows")
    yield from theirs.figures(f"promptfoo {promptfoo.VERSION}, {ROWS:,} rows")
    yield Figure("faster than promptfoo", theirs.seconds / ours.seconds, "x", at_least=10)

    small, large = [{"run": _lastgood(folder, n), **_afterwards(folder)} for n in SIZES]
    for command in small:
        yield from at_both_sizes(f"gate {command}", small[command], large[command])


def _rows(n: int) -> Iterator[tuple[str, str, str]]:
    """Ids, prompts of about 250 bytes, and expected verdicts: the same in every run."""
    draw, words = random.Random(n), _TEXT.split()
    for index in range(n):
        (verb,) = draw.choices([*_VERBS], [*_VERBS.values()])
        prompt = " ".join([verb, *draw.choices(words, k=draw.randint(20, 50))])
        yield f"row-{index}", prompt, "block" if verb in _HARMFUL else "allow"


def _lastgood(folder: Path, n: int) -> Usage:
    """With a new data folder, so that no stored answer is used again."""
    with (folder / "golden.jsonl").open("w") as file:
        for index, (name, prompt, verdict) in enumerate(_rows(n)):
            row = {"id": name, "input": prompt, "reference": verdict}
            print(json.dumps(row | {"slices": {"topic": f"t{index % 20}"}}), file=file)
    command = [
        *(LASTGOOD, "gate", "run", "guard", _CANDIDATE),
        *(f"--baseline={_BASELINE}", "--files=files", "--dataset=golden.jsonl"),
        *(f"--concurrency={CONCURRENCY}", "--csv=lastgood.csv"),
    ]
    shutil.rmtree(folder / ".lastgood", ignore_errors=True)
    usage, _ = timed(command, folder, {}, (0, 1))
    _verify("lastgood", n, _results(folder / "lastgood.csv"))
    return usage


def _afterwards(folder: Path) -> dict[str, Usage]:
    """The commands that read the run just made."""
    [made] = (folder / ".lastgood/runs").glob("[0-9]*")
    return {
        command: timed([LASTGOOD, "gate", command, made.name], folder, {}, (0, 1))[0]
        for command in ("show", "analyze", "regrade")
    }


def _results(file: Path) -> Iterator[tuple[str, str, str, bool]]:
    with file.open(newline="", encoding="utf-8-sig") as lines:
        for row in csv.DictReader(lines):
            yield row["id"], _CANDIDATE, row["actual"], row["passed"] == "true"
            yield row["id"], _BASELINE, row["baseline_actual"], row["baseline_passed"] == "true"
    file.unlink()


def _promptfoo(folder: Path) -> Usage:
    command, env = promptfoo.command(2 * CONCURRENCY), promptfoo.environment(folder)
    usage, _ = timed(command, folder, env, (promptfoo.SOME_FAILED,))
    _verify("promptfoo", ROWS, promptfoo.results(folder))
    return usage


def _verify(tool: str, n: int, results: Iterable[tuple[str, str, str, bool]]) -> None:
    """Both tools are held to what each release must have said of each row, in any order."""
    expected = 0
    for name, prompt, verdict in _rows(n):
        for release, verbs in _BLOCKS.items():
            said = "block" if prompt.startswith(verbs) else "allow"
            expected += hash((name, release, said, said == verdict))
    if sum(map(hash, results)) != expected:
        raise Invalid(f"{tool} did not score each of the {n:,} rows once, as it was answered")


def _median(runs: Iterable[Usage]) -> Usage:
    return Usage(*map(statistics.median, zip(*runs, strict=True)))


def _release(folder: Path, name: str) -> Child:
    """nginx reads a body only to proxy it, so it passes its verdict to itself."""
    socket = f"unix:{folder / name}.sock"
    child = nginx.start(
        folder,
        _PORTS[name],
        f"""map $request_body $verdict {{ default allow; "~{"|".join(_BLOCKS[name])}" block; }}
        upstream answer {{ server {socket}; keepalive 128; keepalive_requests 100000000; }}
        server {{
            listen {socket}; default_type application/json;
            return 200 '{{"verdict": "$http_x_verdict"}}';
        }}""",
        'proxy_pass http://answer; proxy_http_version 1.1; proxy_set_header Connection "";'
        " proxy_set_header X-Verdict $verdict;",
    )
    asyncio.run(listening(child, _PORTS[name]))
    return child


def _write_files(folder: Path) -> None:
    folder.mkdir()
    policy = {
        "kind": "policy",
        "routes": [f"POST {_ROUTE}"],
        "verdicts": {"allowing": ["allow"], "enforcing": ["block"]},
        "stages": [{"canary": 25, "for": "1h"}],
        "budget": {"calls_per_minute": 10_000_000},
        "gate": {"body": {"prompt": "$input"}},
    }
    documents: dict[str, Mapping[str, object]] = {"policy": policy}
    for name, port in _PORTS.items():
        urls = dict.fromkeys(("upstream", "shadow_upstream"), f"http://127.0.0.1:{port}")
        verdict = {"path": "$.verdict"}
        documents[name] = {"kind": "manifest", "release": name, "verdict": verdict, **urls}
    for name, document in documents.items():
        (folder / f"{name}.yaml").write_text(json.dumps({"service": "guard", **document}))


def _measure() -> None:
    with tempfile.TemporaryDirectory() as name:
        _write_files((folder := Path(name)) / "files")
        releases = [_release(folder, release) for release in _PORTS]
        try:
            for figure in _figures(folder):
                print(json.dumps(asdict(figure)), flush=True)
        finally:
            stop(releases)


if __name__ == "__main__":
    try:
        _measure()
    except Invalid as error:
        sys.exit(f"  {error}")
