"""The `lastgood rollout` commands."""

import json
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

from ..core.errors import BadInput
from .connect import console
from .options import Actor, Json
from .output import say

Reason = Annotated[str | None, Parameter(help="Why, for the audit trail.")]

app = App(name="rollout", help="Start a rollout, or steer the one under way.")


def _send(verb: str, service: str, actor: str | None, as_json: bool, **body: Any) -> None:
    say(console(actor).post("services", service, "rollout", verb, **body), as_json)


@app.command(sort_key=0)
def start(
    service: str,
    release: str,
    /,
    *,
    retry: bool = False,
    report: Path | None = None,
    actor: Actor = None,
    as_json: Json = False,
) -> None:
    """Take a release through the policy's stages.

    Parameters
    ----------
    retry
        Lift the kill on a release that was rolled back.
    report
        A gate report that was made elsewhere, as in CI.
    """
    client, terms = console(actor), {"release": release, "retry": retry}
    if report:
        fields = _report_in(report)
        client.post("services", service, "reports", **fields)
        terms["report"] = fields["id"]
    try:  # First, while the last rollout's mix of traffic is still the latest.
        forecast = client.get("services", service, "plan")
        outlook = forecast["message"]
    except BadInput:
        forecast, outlook = None, f"For a forecast, run `lastgood plan {service} --rate N`."
    started = client.post("services", service, "rollout", "start", **terms)
    say({"message": f"{started['message']}\n{outlook}", "plan": forecast}, as_json)


def _report_in(file: Path) -> dict[str, Any]:
    try:
        fields = dict(json.loads(file.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        why = getattr(error, "strerror", None) or "it is not a JSON object"
        raise BadInput(f"cannot read the report {file}: {why}") from None
    fields.pop("results", None)  # The rows that `--json` adds.
    return fields


@app.command(sort_key=1)
def pause(
    service: str, /, *, reason: Reason = None, actor: Actor = None, as_json: Json = False
) -> None:
    """Stay at this stage. Evidence still comes in, and a breach still rolls back."""
    _send("pause", service, actor, as_json, reason=reason)


@app.command(sort_key=2)
def resume(
    service: str, /, *, reason: Reason = None, actor: Actor = None, as_json: Json = False
) -> None:
    """Carry on after a pause, or after a hold at 0%."""
    _send("resume", service, actor, as_json, reason=reason)


@app.command(sort_key=3)
def approve(
    service: str,
    /,
    *,
    early: bool = False,
    reason: Reason = None,
    actor: Actor = None,
    as_json: Json = False,
) -> None:
    """Let a rollout that waits for a person go on to its next stage.

    Parameters
    ----------
    early
        End the stage now, before it has its time and evidence.
    """
    _send("approve", service, actor, as_json, reason=reason, early=early)


@app.command(sort_key=4)
def abort(
    service: str, /, *, reason: Reason = None, actor: Actor = None, as_json: Json = False
) -> None:
    """End the rollout without condemning the release."""
    _send("abort", service, actor, as_json, reason=reason)
