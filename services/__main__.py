"""The `lastgood` command."""

import gc
import sys
from collections.abc import Callable, Sequence

from .cli.output import exit_code


def command_for(arguments: Sequence[str]) -> Callable[[Sequence[str]], None]:
    if arguments and arguments[0] == "kill":
        from .cli.kill import run_command
    else:
        from .cli.app import run_command
    return run_command


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Imports make little garbage, and looking for it, then and at exit, takes much of the time.
    gc.set_threshold(50_000)
    code = exit_code(command_for(sys.argv[1:]), sys.argv[1:])
    gc.freeze()
    sys.exit(code)


if __name__ == "__main__":
    main()
