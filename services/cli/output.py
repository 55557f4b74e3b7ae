"""Prints for people, or as JSON for scripts."""

import json
import os
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ..core.errors import BadInput, LastgoodError, problem_details


def harmless(text: str) -> str:
    """The text with control characters spelt out, so that it cannot drive a terminal."""
    return "".join(c if c.isprintable() or c in "\n\u3000" else ascii(c)[1:-1] for c in text)


def tell(text: str) -> None:
    print(harmless(text), flush=True)


def mention(note: str) -> None:
    print(harmless(note), file=sys.stderr)


def print_json(reply: Any) -> None:
    print(json.dumps(reply, indent=2), flush=True)


def say(reply: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(reply)
    else:
        tell(reply["message"])


def check_writable(*paths: Path | None) -> None:
    """Before the work, which may take an hour."""
    for path in filter(None, paths):
        if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
            raise BadInput(
                f"cannot write {path}: it is a folder, or its folder is missing or read-only"
            )


def _complain(error: LastgoodError, as_json: bool) -> None:
    mention(str(error))
    if as_json:
        print_json(problem_details(error.status, str(error)))


def exit_code(command: Callable[[Sequence[str]], object], arguments: Sequence[str]) -> int:
    try:
        command(arguments)
    except SystemExit as ended:
        return int(ended.code or 0)
    except LastgoodError as error:
        _complain(error, "--json" in arguments)
        return error.exit_code
    except BrokenPipeError:  # As after `| head`. Never 0: what was cut off may have been a hold.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    return 0
