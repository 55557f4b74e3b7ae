"""The `lastgood gate` commands. The modules that do their work are slow to import."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter
from cyclopts.validators import Number

from ..core.errors import Refused
from .analyze import analyze
from .dataset_options import AS_WRITTEN, Reading
from .gate_options import (
    AS_IT_IS,
    FROM_SERVER,
    POLICY_PACE,
    TERMINAL,
    Outputs,
    Pace,
    Source,
    Trying,
)
from .options import Actor, Json
from .output import print_json

app = App(name="gate", help="Try a release on golden data, before it sees any traffic.")


@app.command(sort_key=0)
def run(
    service: str,
    release: str,
    /,
    *,
    dataset: str,
    smoke: bool = False,
    trials: Annotated[int | None, Parameter(validator=Number(gte=1, lte=20))] = None,
    source: Source = FROM_SERVER,
    trying: Trying = AS_IT_IS,
    pace: Pace = POLICY_PACE,
    outputs: Outputs = TERMINAL,
    reading: Reading = AS_WRITTEN,
    actor: Actor = None,
) -> None:
    """Replay a dataset against a release and its baseline. Exits 1 if the report says to hold.

    The same command goes on with a run that was cut short.

    Parameters
    ----------
    dataset
        A file, or the NAME or NAME@VERSION of one that was imported.
    smoke
        Use about 100 rows and no holdout, for a pull request. It cannot authorise a rollout.
    trials
        Ask each row this many times; by default as the policy says.
    """
    from . import gate_results, gate_steps, gate_subject

    gate_results.check_writable(outputs)
    subject = gate_subject.with_changes(
        gate_subject.subject_from(source, service, release, actor), trying
    )
    bench = gate_steps.bench(actor)
    begun = bench.begin(
        subject, gate_steps.opened(dataset, reading, subject), "smoke" if smoke else "full", trials
    )
    if not source.files:
        begun.run.mark_for_server()
    done = gate_steps.finish(bench, begun, pace)
    _exit(gate_results.present(done, outputs, file_as=None if source.files else actor or ""))


@app.command(sort_key=1)
def resume(
    run: str, /, *, pace: Pace = POLICY_PACE, outputs: Outputs = TERMINAL, actor: Actor = None
) -> None:
    """Go on with a run that was cut short, asking only what has no answer yet."""
    from . import gate_results, gate_steps

    gate_results.check_writable(outputs)
    bench = gate_steps.bench(actor)
    done = gate_steps.finish(bench, bench.reopen(bench.runs.find(run)), pace)
    _exit(
        gate_results.present(done, outputs, file_as=(actor or "") if done.is_for_server else None)
    )


@app.command(sort_key=2)
def regrade(
    run: str,
    /,
    *,
    dataset: str | None = None,
    files: Annotated[tuple[Path, ...], Parameter(show_default=False)] = (),
    threshold: Annotated[tuple[str, ...], Parameter(show_default=False)] = (),
    calibration: Annotated[tuple[Path, ...], Parameter(show_default=False)] = (),
    outputs: Outputs = TERMINAL,
    reading: Reading = AS_WRITTEN,
    actor: Actor = None,
) -> None:
    """Grade a run's stored answers again, as a new run. It calls no release and no judge.

    Parameters
    ----------
    dataset
        A version with corrected references.
    files
        A file or folder with another policy. Repeatable.
    threshold
        VERDICT=SCORE for the candidate, which derives a new manifest. Repeatable.
    calibration
        A judge's calibration, in place of the latest. Repeatable.
    """
    from . import gate_results, gate_steps, gate_subject

    gate_results.check_writable(outputs)
    bench = gate_steps.bench(actor)
    earlier = bench.runs.find(run)
    subject = gate_subject.with_changes(
        gate_subject.as_it_stands(earlier, files, calibration, actor), Trying(threshold=threshold)
    )
    rows = gate_steps.opened(dataset, reading, subject) if dataset else bench.dataset_of(earlier)
    done = bench.regrade(earlier, subject, rows)
    if earlier.is_for_server and not files:
        done.mark_for_server()
    _exit(
        gate_results.present(done, outputs, file_as=(actor or "") if done.is_for_server else None)
    )


@app.command(sort_key=3)
def show(run: str, /, *, outputs: Outputs = TERMINAL) -> None:
    """Show a run's results, found by its id or any part of it."""
    from . import gate_results, gate_steps

    gate_results.present(gate_steps.runs().find(run), outputs)


@app.command(name="list", sort_key=4)
def list_runs(service: str | None = None, /, *, as_json: Json = False) -> None:
    """List the runs in the data folder, newest first."""
    from . import gate_steps
    from .gate_tables import listing

    runs = [
        (one, one.report)
        for one in gate_steps.runs()
        if service in (None, one.setup.policy.service)
    ]
    reports = [report for _, report in runs if report]
    unfinished = [one.id for one, _ in runs if not one.has_all_answers]
    if as_json:
        print_json(
            {
                "reports": [r.model_dump(mode="json", exclude_unset=True) for r in reports],
                "unfinished": unfinished,
            }
        )
        return
    listing(reports)
    for name in unfinished:
        print(f"{name} is unfinished; `lastgood gate resume {name}` goes on")


app.command(analyze, sort_key=5)


def _exit(recommendation: str) -> None:
    if recommendation != "promote":
        sys.exit(Refused.exit_code)
