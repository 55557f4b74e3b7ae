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
    gc.disable()  # Imports make no garbage, and looking for some in them takes time.
    command = command_for(sys.argv[1:])
    gc.freeze()
    gc.enable()
    sys.exit(exit_code(command, sys.argv[1:]))


if __name__ == "__main__":
    main()
