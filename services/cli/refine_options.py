"""The flags that `dataset generate` and `refine` share."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

Files = Annotated[
    tuple[Path, ...],
    Parameter(
        show_default=False,
        help="Read the policy and manifests from this file or folder, and use no server. "
        "Repeatable.",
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
