"""Delivers a run's results: to files, to the terminal and to the server."""

import io
import json
import os
import sys

from ..core.errors import BadInput, LastgoodError, Unavailable
from ..core.files.writer import write_release
from ..core.model.manifest import Release, as_written
from ..core.model.report import Report
from ..gate.formats import FORMATS
from ..gate.runs import Run
from .connect import console
from .gate_advice import advice
from .gate_options import Outputs
from .output import mention


def check_writable(outputs: Outputs) -> None:
    """Before the run, which may take an hour."""
    for path in filter(None, (outputs.report, outputs.csv, outputs.junit, outputs.markdown)):
        if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
            raise BadInput(
                f"cannot write {path}: it is a folder, or its folder is missing or read-only"
            )


def present(run: Run, outputs: Outputs, file_as: str | None = None) -> str:
    """Returns the recommendation. With `file_as`, a full run's report also goes to the server."""
    if not (report := run.report):
        raise Unavailable(
            f"run {run.id} has no report yet; `lastgood gate resume {run.id}` goes on"
        )
    try:
        if outputs.report:
            outputs.report.write_text(as_written(report) + "\n", encoding="utf-8")
        for name, path in (
            ("csv", outputs.csv),
            ("junit", outputs.junit),
            ("markdown", outputs.markdown),
        ):
            if path:
                with path.open("w", encoding="utf-8", newline="") as file:
                    FORMATS[name](report, run.results(), file)
    except OSError as error:
        raise Unavailable(f"cannot write {error.filename}: {error.strerror}") from None
    candidate = run.setup.candidate
    try:
        _show(run, report, outputs.as_json)
    finally:  # A reader that leaves early, as `head` does, must not cost the run its filing.
        for line in advice(run):
            mention(line)
        if candidate.manifest.origin:
            mention(f"{candidate.name} is in {write_release(candidate, run.folder / 'release')}")
        if file_as is not None and report.profile == "full":
            _file(report, candidate, file_as)
    return report.recommendation


def _show(run: Run, report: Report, as_json: bool) -> None:
    if as_json:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # JSON is UTF-8 in every locale.
        FORMATS["json"](report, run.results(), sys.stdout)
    else:
        from .gate_tables import show

        show(report, run.results())


def _file(report: Report, candidate: Release, actor: str) -> None:
    client = console(actor)
    try:
        if candidate.manifest.origin:
            client.post("apply", releases=[json.loads(as_written(candidate))])
        mention(
            client.post("services", report.service, "reports", **json.loads(as_written(report)))[
                "message"
            ]
        )
    except LastgoodError as error:
        raise Unavailable(
            f"run {report.id} is kept here, but no rollout can use it yet: {error}"
        ) from None
