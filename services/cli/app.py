"""The `lastgood` command: its list of commands, and its exit codes."""

import os
import sys
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Parameter

from ..core.errors import BadInput, LastgoodError
from . import alerts, oncall, operate, plan, rollout, run, scaffold, token
from .output import complain

app = App(
    name="lastgood",
    help="Ship AI releases safely: shadow, canary, and an atomic way back.",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
_COMMANDS: list[Callable[..., None]] = [
    run.demo, scaffold.init, run.up, run.serve,
    operate.apply, operate.adopt, operate.status, operate.history,
    operate.disagreements, plan.plan,
    oncall.kill, oncall.drill, oncall.export, oncall.restore,
]  # fmt: skip
for order, command in enumerate(_COMMANDS):
    app.command(command, sort_key=order)
app.command(rollout.app)
app.command(token.app)
app.command(alerts.app)


def exit_code(arguments: Sequence[str]) -> int:
    try:
        app(arguments, exit_on_error=False, print_error=False)
    except CycloptsError as error:
        complain(BadInput(f"{error} See --help."), "--json" in arguments)
        return BadInput.exit_code
    except LastgoodError as error:
        complain(error, "--json" in arguments)
        return error.exit_code
    except BrokenPipeError:  # As after `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0
