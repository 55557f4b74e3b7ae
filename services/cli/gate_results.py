"""Delivers a run's results: to files, to the terminal and to the server."""

import io
import json
import sys

from ..core.errors import LastgoodError, Refused, Unavailable
from ..core.files.writer import write_release
from ..core.model.manifest import Release, as_written
from ..core.model.report import Report
from ..gate.formats import FORMATS
from ..gate.runs import Run
from .connect import console
from .gate_advice import advice
from .gate_options import Outputs
from .output import mention


def conclude(run: Run, outputs: Outputs, actor: str | None, *, to_server: bool) -> None:
    """Presents a run that has just been graded, and exits 1 if it says to hold."""
    report = _report_of(run)
    _write(run, report, outputs)
    try:
        _show(run, report, outputs.as_json)
    finally:  # A reader that leaves early, as `head` does, must not cost the run its filing.
        _add_notes(run)
        if to_server and report.profile == "full":
            _file(report, run.setup.candidate, actor)
    if report.recommendation != "promote":
        sys.exit(Refused.exit_code)


def present(run: Run, outputs: Outputs) -> None:
    report = _report_of(run)
    _write(run, report, outputs)
    _show(run, report, outputs.as_json)
    _add_notes(run)


def _report_of(run: Run) -> Report:
    if not (report := run.report):
        raise Unavailable(
            f"run {run.id} has no report yet; `lastgood gate resume {run.id}` goes on"
        )
    return report


def _write(run: Run, report: Report, outputs: Outputs) -> None:
    paths = {"csv": outputs.csv, "junit": outputs.junit, "markdown": outputs.markdown}
    try:
        if outputs.report:
            outputs.report.write_text(as_written(report) + "\n", encoding="utf-8")
        for name, path in paths.items():
            if path:
                with path.open("w", encoding="utf-8", newline="") as file:
                    FORMATS[name](report, run.results(), file)
    except OSError as error:
        raise Unavailable(f"cannot write {error.filename}: {error.strerror}") from None


def _add_notes(run: Run) -> None:
    for line in advice(run):
        mention(line)
    if (candidate := run.setup.candidate).manifest.origin:
        mention(f"{candidate.name} is in {write_release(candidate, run.folder / 'release')}")


def _show(run: Run, report: Report, as_json: bool) -> None:
    if as_json:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # JSON is UTF-8 in every locale.
        FORMATS["json"](report, run.results(), sys.stdout)
    else:
        from .gate_tables import show

        show(report, run.results())


def _file(report: Report, candidate: Release, actor: str | None) -> None:
    client = console(actor)
    try:
        if candidate.manifest.origin:
            client.post("apply", releases=[json.loads(as_written(candidate))])
        filed = client.post("services", report.service, "reports", **json.loads(as_written(report)))
    except LastgoodError as error:
        raise Unavailable(
            f"run {report.id} is kept here, but no rollout can use it yet: {error}"
        ) from None
    mention(filed["message"])
