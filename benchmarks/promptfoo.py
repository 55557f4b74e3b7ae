"""promptfoo as a peer: on its own Node.js, with telemetry off, set up to be as fast as it can."""

import json
import os
import subprocess
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

import platformdirs
from lastgood.runtime import conda

from .figures import Invalid

VERSION = "0.126.0"
SOME_FAILED = 100
"""Its exit code when a run finishes and not every row passes."""

_HOME = platformdirs.user_cache_path("lastgood") / f"promptfoo-{VERSION}"
_ONLINE = "TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION"
_UNUSED = "DEBUG_LOG", "ADAPTIVE_SCHEDULER", "CONVERSATION_VAR", "REF_PARSER", "VAR_EXPANSION"
_UNREAD = "GRADING_RESULT", "METADATA", "PROMPT_TEXT"


def install() -> None:
    """Once, into the user's cache."""
    if (_HOME / "complete").exists():
        return
    print(f"Installing promptfoo {VERSION} into {_HOME}", file=sys.stderr)
    conda.install(_HOME, "nodejs >=22.22,<23")
    npm = [str(_HOME / "bin" / "npm"), "install", "--global", f"--prefix={_HOME}"]
    quietly = ["--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]
    env = os.environ | {"PATH": f"{_HOME / 'bin'}:{os.environ['PATH']}"}
    if subprocess.run([*npm, *quietly, f"promptfoo@{VERSION}"], env=env).returncode:
        raise Invalid(f"npm could not install promptfoo {VERSION}")
    (_HOME / "complete").touch()


def configure(folder: Path, urls: Mapping[str, str], rows: Iterable[tuple[str, str, str]]) -> None:
    """Each row is an id, a prompt and the verdict that each release at `urls` should give."""
    call = {"method": "POST", "body": {"prompt": "{{prompt}}"}, "transformResponse": "json.verdict"}
    config = {
        "prompts": ["{{text}}"],
        "providers": [{"id": url, "label": name, "config": call} for name, url in urls.items()],
        "tests": [
            {"vars": {"id": name, "text": text}, "assert": [{"type": "equals", "value": verdict}]}
            for name, text, verdict in rows
        ],
    }
    (folder / "promptfooconfig.json").write_text(json.dumps(config))


def command(concurrency: int) -> list[str]:
    return [
        *(str(_HOME / "bin" / "promptfoo"), "eval", "--config=promptfooconfig.json"),
        *("--no-cache", "--no-table", "--no-share", "--no-progress-bar", "--no-write"),
        *(f"--max-concurrency={concurrency}", "--output=promptfoo.jsonl"),
    ]


def environment(folder: Path) -> dict[str, str]:
    """It tries to send one event even so: run it where there is no network but loopback."""
    off = {f"PROMPTFOO_DISABLE_{feature}": "1" for feature in (*_ONLINE, *_UNUSED)}
    off |= {f"PROMPTFOO_STRIP_{part}": "1" for part in _UNREAD}
    return off | {
        "PATH": str(_HOME / "bin"),
        "HOME": str(folder),
        "LOG_LEVEL": "error",
        "NODE_COMPILE_CACHE": str(_HOME / "compiled"),  # As Python keeps its bytecode.
    }


def results(folder: Path) -> Iterable[tuple[str, str, str, bool]]:
    """A row's id, a release, its verdict and whether that passed. Reading them removes them."""
    with (file := folder / "promptfoo.jsonl").open() as lines:
        for one in map(json.loads, lines):
            verdict = (one.get("response") or {}).get("output", "error")
            yield one["vars"]["id"], one["provider"]["label"], verdict, one["success"]
    file.unlink()
