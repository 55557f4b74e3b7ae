"""Does one piece of work in a process of its own, which gives its memory back as it ends."""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import TypeVar

from ..core.errors import LastgoodError, Unavailable

Result = TypeVar("Result")


def run(work: Callable[[], Result]) -> Result:
    """It blocks. `work` and its result must pickle."""
    command = sys.executable, "-P", "-m", __name__
    child = subprocess.run(command, input=pickle.dumps(work), stdout=subprocess.PIPE)
    if child.returncode:
        raise Unavailable(
            f"the work on that dataset ended with exit code {child.returncode}; "
            "see the console's log, and whether its machine ran out of memory"
        )
    result: Result | LastgoodError = pickle.loads(child.stdout)
    if isinstance(result, LastgoodError):
        raise result
    return result


def _serve() -> None:
    os.nice(10)
    gc.disable()  # Rows make no cycles, and there are many to look through.
    try:
        result = pickle.load(sys.stdin.buffer)()
    except LastgoodError as error:
        result = error
    pickle.dump(result, sys.stdout.buffer)


if __name__ == "__main__":
    _serve()
