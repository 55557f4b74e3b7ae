"""The `lastgood` command's list of commands."""

from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Group, Parameter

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


def kill() -> None:
    """Roll back: kill a release, and restore the last good one."""
    raise BadInput("options go after the command: lastgood kill SERVICE --reason TEXT")


_GROUPS: dict[str, list[App | Callable[..., None]]] = {
    "Get started": [run.demo, scaffold.init, run.up, operate.apply, operate.adopt],
    "Ship a release": [gate.app, plan.plan, rollout.app, operate.status, kill],
    "Look closer": [
        operate.history, operate.disagreements, review.review, releases.releases, releases.diff,
    ],
    "Improve quality": [dataset.app, judge.app, refine.refine],
    "Run in production": [
        run.serve, token.app, alerts.app, oncall.drill, oncall.export, oncall.restore,
    ],
}  # fmt: skip
for place, (title, commands) in enumerate(_GROUPS.items()):
    group = Group(title, sort_key=place)
    for order, command in enumerate(commands):
        if isinstance(command, App):
            command.group, command.sort_key = group, order
            app.command(command)
        else:
            app.command(command, group=group, sort_key=order)
app["--help"].group = app["--version"].group = Group("Options", sort_key=len(_GROUPS))

_INSTEAD = {
    "rollback": "to roll back, run `lastgood kill SERVICE --reason TEXT`",
    "promote": "a rollout promotes its release; see `lastgood rollout --help`",
}


def run_command(arguments: Sequence[str]) -> None:
    if arguments and arguments[0] in _INSTEAD:
        raise BadInput(f"there is no command '{arguments[0]}': {_INSTEAD[arguments[0]]}")
    try:
        app(arguments, exit_on_error=False, print_error=False)
    except CycloptsError as error:
        raise BadInput(f"{error} See --help.") from None
