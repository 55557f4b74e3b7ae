"""The options that many commands share."""

from typing import Annotated

from cyclopts import Parameter

Actor = Annotated[str | None, Parameter(help="Who to name in the audit trail; by default, you.")]
Json = Annotated[bool, Parameter(name="--json", help="Print JSON.")]
