"""The `lastgood` command's list of commands."""

from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Parameter

from ..core.errors import BadInput
from . import (
    alerts,
    dataset,
    gate,
    judge,
    oncall,
    operate,
    plan,
    refine,
    releases,
    review,
    rollout,
    run,
    scaffold,
    token,
)

app = App(
    name="lastgood",
    help="Ship AI releases safely: shadow, canary, and an atomic way back.",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
_COMMANDS: list[Callable[..., None]] = [
    run.demo, scaffold.init, run.up, run.serve,
    operate.apply, operate.adopt, operate.status, operate.history,
    operate.disagreements, review.review, plan.plan,
    releases.releases, releases.diff, refine.refine,
    oncall.drill, oncall.export, oncall.restore,
]  # fmt: skip
for order, command in enumerate(_COMMANDS):
    app.command(command, sort_key=order)
app.command(dataset.app)
app.command(gate.app)
app.command(judge.app)
app.command(rollout.app)
app.command(token.app)
app.command(alerts.app)


@app.command(sort_key=len(_COMMANDS))
def kill() -> None:
    """Kill a release, and restore the last good one."""
    raise BadInput("options go after the command: lastgood kill SERVICE --reason TEXT")


def run_command(arguments: Sequence[str]) -> None:
    try:
        app(arguments, exit_on_error=False, print_error=False)
    except CycloptsError as error:
        raise BadInput(f"{error} See --help.") from None
