"""plan: for a registered service, or straight from a policy's file."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from ..core.errors import BadInput
from .connect import console, query_of
from .options import Json
from .output import say

Rate = Annotated[float | None, Parameter(validator=validators.Number(gt=0, lte=1e7))]
Share = Annotated[float | None, Parameter(validator=validators.Number(gt=0, lt=1))]


def plan(
    service: str, /, *, rate: Rate = None, enforced: Share = None, as_json: Json = False
) -> None:
    """Forecast how long a good release takes, and how far a bad one gets.

    Parameters
    ----------
    service
        A service's name, or a policy's file, which needs no server and assumes prices.
    rate
        Requests a second; by default, what the gateways see.
    enforced
        The share that the baseline enforces; by default the latest rollout's, or 0.1.
    """
    given = {name: value for name, value in (("rate", rate), ("enforced", enforced)) if value}
    if not service.lower().endswith((".yaml", ".yml")):
        say(console().get("services", service, "plan", query=query_of(**given)), as_json)
        return

    from ..canary import planner
    from ..core.files.loader import load
    from ..core.model.plan import Workload
    from ..core.protocols.apis import call_cap

    policies = load([Path(service)]).policies
    if len(policies) != 1 or not rate:
        raise BadInput("to plan from a file, give one that holds one policy, and --rate")
    forecast = planner.plan(policies[0], Workload.model_validate(given), call_cap(policies[0]))
    say(forecast.model_dump(mode="json"), as_json)
