"""The groups of flags that the gate's commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

from .options import Json


@Parameter(name="*", group="Releases")
@dataclass(frozen=True, kw_only=True)
class Source:
    """Where the policy and the releases come from.

    Parameters
    ----------
    files
        Read the policy and manifests from this file or folder, and use no server. Repeatable.
    baseline
        The release to compare with. By default the stable one or, of two in files, the other.
    no_baseline
        Only measure the candidate. Such a report says to hold.
    calibration
        With --files, a judge's calibration, in place of the data folder's. Repeatable.
    """

    files: Annotated[tuple[Path, ...], Parameter(show_default=False)] = ()
    baseline: str | None = None
    no_baseline: bool = False
    calibration: Annotated[tuple[Path, ...], Parameter(show_default=False)] = ()


@Parameter(name="*", group="Trying a change, as a new manifest")
@dataclass(frozen=True, kw_only=True)
class Trying:
    """What to change in the candidate.

    Parameters
    ----------
    prompt
        A file with another system prompt.
    model
        Another model.
    threshold
        VERDICT=SCORE, such as HIJACK=0.8. Repeatable.
    no_model
        Turn the model layer off, with the fields in the policy's `gate.model_off`.
    """

    prompt: Path | None = None
    model: str | None = None
    threshold: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()
    no_model: bool = False


@Parameter(name="*", group="Pace")
@dataclass(frozen=True, kw_only=True)
class Pace:
    """Both are by default the policy's.

    Parameters
    ----------
    concurrency
        Calls at a time, to each release.
    max_spend
        Stop once the releases and judges together have cost this much, by their manifests' prices.
    """

    concurrency: Annotated[int | None, Parameter(validator=Number(gte=1, lte=1_000))] = None
    max_spend: Annotated[float | None, Parameter(validator=Number(gt=0))] = None


@Parameter(name="*", group="Results")
@dataclass(frozen=True, kw_only=True)
class Outputs:
    """Besides the terminal.

    Parameters
    ----------
    report
        Write the signed report here, for `lastgood rollout start --report`.
    csv
        Write every row's result here.
    junit
        Write JUnit XML here, with ids and counts only.
    markdown
        Write a summary for a pull request here, with ids and counts only.
    """

    report: Path | None = None
    csv: Path | None = None
    junit: Path | None = None
    markdown: Path | None = None
    as_json: Json = False


FROM_SERVER, AS_IT_IS, POLICY_PACE, TERMINAL = Source(), Trying(), Pace(), Outputs()
