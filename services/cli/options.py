"""The options that many commands share."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

Actor = Annotated[str | None, Parameter(help="Who to name in the audit trail; by default, you.")]
Json = Annotated[bool, Parameter(name="--json", help="Print JSON.")]
Texts = Annotated[tuple[str, ...], Parameter(show_default=False)]
Paths = Annotated[tuple[Path, ...], Parameter(show_default=False)]
Concurrency = Annotated[int | None, Parameter(validator=Number(gte=1, lte=1_000))]
Files = Annotated[
    Paths,
    Parameter(
        help="Read the policy and manifests from this file or folder, and use no server. "
        "Repeatable."
    ),
]
MaxSpend = Annotated[
    float | None,
    Parameter(
        validator=Number(gt=0),
        help="Stop once all calls have cost this much, by the manifests' prices. "
        "By default the policy's gate.max_spend.",
    ),
]
