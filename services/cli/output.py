"""Prints for people, or as JSON for scripts."""

import json
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

from ..core.errors import LastgoodError, problem_details


def harmless(text: str) -> str:
    """The text with control characters spelt out, so that it cannot drive a terminal."""
    return "".join(c if c.isprintable() or c in "\n\u3000" else ascii(c)[1:-1] for c in text)


def mention(note: str) -> None:
    print(harmless(note), file=sys.stderr)


def print_json(reply: Any) -> None:
    print(json.dumps(reply, indent=2), flush=True)


def say(reply: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(reply)
    else:
        print(harmless(reply["message"]), flush=True)


def _complain(error: LastgoodError, as_json: bool) -> None:
    mention(str(error))
    if as_json:
        print_json(problem_details(error.status, str(error)))


def exit_code(command: Callable[[Sequence[str]], object], arguments: Sequence[str]) -> int:
    try:
        command(arguments)
    except LastgoodError as error:
        _complain(error, "--json" in arguments)
        return error.exit_code
    except BrokenPipeError:  # As after `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0
