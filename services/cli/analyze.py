"""gate analyze."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

from ..core.errors import BadInput, Unavailable
from .dataset_options import library
from .gate_options import runs
from .options import Json
from .output import mention

_COUNT = Parameter(validator=Number(gte=0))


def analyze(
    run: str,
    /,
    *,
    unblind: bool = False,
    seed: int = 0,
    wins: Annotated[int | None, _COUNT] = None,
    examples: Annotated[int, _COUNT] = 3,
    model: Path | None = None,
    max_calls: Annotated[int, Parameter(validator=Number(gte=1))] = 200,
    as_json: Json = False,
) -> None:
    """Group a run's losses, critical failures and some wins by cause, blind to the release.

    Parameters
    ----------
    unblind
        Print the key instead: which release gave each answer. Give the same --seed and --wins.
    seed
        Chooses the wins, and the order of the cases and of their answers.
    wins
        How many wins to mix in; by default as many as there are losses, and at least 20.
    examples
        How many cases of each group to print. --json has them all.
    model
        A manifest file. Its model reads the blinded cases, and labels them.
    max_calls
        The most cases to send to the model.
    """
    from ..refine.analyze import analyze
    from . import analyze_views as views
    from .gate_subject import model_in

    if unblind and model:
        raise BadInput("--unblind prints only the key, so it takes no --model")
    reader = model_in(model) if model else None
    found = runs().find(run)
    rows = library().version(found.setup.dataset_digest)
    analysis, key = analyze(found, rows, seed=seed, wins=wins)
    if unblind:
        views.show_key(analysis, key, as_json)
        return
    labels = None
    if reader:
        import uvloop

        from ..refine.analyze_model import label

        labels = uvloop.run(label(analysis, reader, max_calls, found.setup.policy.redact))
    views.show(analysis, labels, examples, as_json)
    if labels and labels.fault:
        mention(f"some cases have no label: {labels.fault}")
        sys.exit(Unavailable.exit_code)
