"""The `lastgood` command."""

import gc
import sys


def main() -> None:
    # Imports make no garbage, and looking for some in them would slow a kill.
    gc.disable()
    from .cli.app import exit_code

    gc.freeze()
    gc.enable()
    sys.exit(exit_code(sys.argv[1:]))


if __name__ == "__main__":
    main()
