import subprocess
import sys

import pytest

PARENT = """
import os, signal, time
from lastgood.runtime import child

def kill_parent():
    os.kill(parent, signal.SIGKILL)
    while os.getppid() == parent:
        time.sleep(0.001)

parent, prctl = os.getpid(), child._prctl
signal.signal(signal.SIGTERM, lambda *_: None)
child._prctl = lambda *arguments: ({steps})
child.Child("orphan", ["echo", "outlived its parent"])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux ties a child to its parent")
@pytest.mark.parametrize(
    "steps",
    ["kill_parent(), prctl(*arguments)", "prctl(*arguments), kill_parent(), time.sleep(1)"],
    ids=["before the tie", "after the tie"],
)
def test_a_child_does_not_outlive_a_parent_killed_while_starting_it(steps):
    run = subprocess.run([sys.executable, "-c", PARENT.format(steps=steps)], capture_output=True)

    assert (run.returncode, run.stdout, run.stderr) == (-9, b"", b"")
