"""The `lastgood judge` commands. judge_steps does the work, and is slow to import."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter
from cyclopts.validators import Number

from ..core.errors import Refused
from .options import Actor, Files, Json, Texts
from .output import check_writable, print_json, say

app = App(name="judge", help="Check a model that grades answers against people's labels.")


@Parameter(name="*", group="Reading the labels")
@dataclass(frozen=True, kw_only=True)
class LabelsFile:
    """Where the labels are, and how to read them.

    Parameters
    ----------
    labels
        A CSV or JSONL file with `request`, `answer` (or `first` and `second`) and `label`.
    column
        COLUMN=FIELD, such as verdict=label or sam=person. Repeatable.
    only
        COLUMN=VALUE: take only those rows. Repeatable.
    recorded
        The column of grades that the judge gave earlier. No model is asked, and none is trusted.
    encoding
        The file's text encoding.
    """

    labels: Path
    column: Texts = ()
    only: Texts = ()
    recorded: str | None = None
    encoding: str = "utf-8"


@app.command(sort_key=0)
def calibrate(
    service: str,
    judge: str,
    /,
    *,
    file: LabelsFile,
    files: Files = (),
    out: Path | None = None,
    concurrency: Annotated[int, Parameter(validator=Number(gte=1, lte=100))] = 4,
    max_spend: Annotated[float, Parameter(validator=Number(gt=0))] = 20,
    as_json: Json = False,
    actor: Actor = None,
) -> None:
    """Measure a judge against people's labels. Exits 1 if it is to be diagnostic only.

    Parameters
    ----------
    out
        Also write the signed calibration to this file.
    concurrency
        Rows under way at once.
    max_spend
        Stop at this much, by the manifest's prices.
    """
    from . import judge_steps as steps
    from . import judge_tables as tables

    check_writable(out)
    found = steps.named(steps.judges(service, files, actor), service, judge)
    found, trials = steps.calibrated(found, file, concurrency, max_spend, actor)
    try:
        steps.keep(found, out, actor, on_server=not files)
    finally:  # The calls are paid for, so neither step may lose the other.
        if as_json:
            print_json(tables.as_json(found) | {"lines": tables.lines(found.spec, trials)})
        else:
            tables.show(found, trials)
    if tables.why_not(found):
        sys.exit(Refused.exit_code)


@app.command(name="list", sort_key=1)
def list_(service: str, /, *, files: Files = (), as_json: Json = False) -> None:
    """Say which of a service's judges are trusted, and why the others are not."""
    from . import judge_steps as steps
    from . import judge_tables as tables

    found = steps.judges(service, files, None)
    if as_json:
        print_json([tables.as_json(judge) for judge in found])
    else:
        tables.listing(service, found)


@app.command(name="file", sort_key=2)
def file_(calibration: Path, /, *, as_json: Json = False, actor: Actor = None) -> None:
    """Give the server a calibration that `calibrate --out` wrote."""
    from ..judge.calibrations import read
    from . import judge_steps as steps

    say(steps.file(read(calibration), actor), as_json)
