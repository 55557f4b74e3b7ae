"""The groups of flags that the gate's commands share, and where runs are kept."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cyclopts import Parameter

from ..core.whereabouts import runs_path
from .options import Concurrency, Files, Json, MaxSpend, Paths, Texts

if TYPE_CHECKING:
    from ..gate.runs import Runs


@Parameter(name="*", group="Releases")
@dataclass(frozen=True, kw_only=True)
class Source:
    """Where the policy and the releases come from.

    Parameters
    ----------
    baseline
        The release to compare with. By default the stable one or, of two in files, the other.
    no_baseline
        Only measure the candidate. Such a report says to hold.
    calibration
        With --files, a judge's calibration, in place of the data folder's. Repeatable.
    """

    files: Files = ()
    baseline: str | None = None
    no_baseline: bool = False
    calibration: Paths = ()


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
    threshold: Texts = ()
    no_model: bool = False


@Parameter(name="*", group="Pace")
@dataclass(frozen=True, kw_only=True)
class Pace:
    """How fast to call, and for how long.

    Parameters
    ----------
    concurrency
        Calls at a time, to each release. By default the policy's.
    """

    concurrency: Concurrency = None
    max_spend: MaxSpend = None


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

    @property
    def paths(self) -> tuple[Path | None, ...]:
        return self.report, self.csv, self.junit, self.markdown


FROM_SERVER, AS_IT_IS, POLICY_PACE, TERMINAL = Source(), Trying(), Pace(), Outputs()


def runs() -> "Runs":
    from ..gate.runs import Runs

    return Runs(runs_path())
