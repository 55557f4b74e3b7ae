"""The `lastgood gate` commands. The modules that do their work are slow to import."""

from typing import Annotated

from cyclopts import App, Parameter
from cyclopts.validators import Number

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
    runs,
)
from .options import Actor, Json, Paths, Texts
from .output import check_writable, print_json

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

    check_writable(*outputs.paths)
    subject = gate_subject.with_changes(
        gate_subject.subject_from(source, service, release, actor), trying
    )
    gate_steps.check_budget(subject, pace)
    bench = gate_steps.bench(actor)
    begun = bench.begin(
        subject, gate_steps.opened(dataset, reading, subject), "smoke" if smoke else "full", trials
    )
    if not source.files:
        begun.run.mark_for_server()
    done = gate_steps.finish(bench, begun, pace)
    gate_results.conclude(done, outputs, actor, to_server=not source.files)


@app.command(sort_key=1)
def resume(
    run: str, /, *, pace: Pace = POLICY_PACE, outputs: Outputs = TERMINAL, actor: Actor = None
) -> None:
    """Go on with a run that was cut short, asking only what has no answer yet."""
    from . import gate_results, gate_steps

    check_writable(*outputs.paths)
    bench = gate_steps.bench(actor)
    begun = bench.reopen(bench.runs.find(run))
    gate_steps.check_budget(begun.run.setup, pace)
    done = gate_steps.finish(bench, begun, pace)
    gate_results.conclude(done, outputs, actor, to_server=done.is_for_server)


@app.command(sort_key=2)
def regrade(
    run: str,
    /,
    *,
    dataset: str | None = None,
    files: Paths = (),
    threshold: Texts = (),
    calibration: Paths = (),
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

    check_writable(*outputs.paths)
    bench = gate_steps.bench(actor)
    earlier = bench.runs.find(run)
    subject = gate_subject.with_changes(
        gate_subject.as_it_stands(earlier, files, calibration, actor), Trying(threshold=threshold)
    )
    rows = gate_steps.opened(dataset, reading, subject) if dataset else bench.dataset_of(earlier)
    done = bench.regrade(earlier, subject, rows)
    if earlier.is_for_server and not files:
        done.mark_for_server()
    gate_results.conclude(done, outputs, actor, to_server=done.is_for_server)


@app.command(sort_key=3)
def show(run: str, /, *, outputs: Outputs = TERMINAL) -> None:
    """Show a run's results, found by its id or any part of it."""
    from . import gate_results

    gate_results.present(runs().find(run), outputs)


@app.command(name="list", sort_key=4)
def list_runs(service: str | None = None, /, *, as_json: Json = False) -> None:
    """List the runs in the data folder, newest first."""
    found = [one for one in runs() if not service or one.setup.policy.service == service]
    reports = [report for one in found if (report := one.report)]
    unfinished = [one.id for one in found if not one.has_all_answers]
    if as_json:
        print_json(
            {
                "reports": [r.model_dump(mode="json", exclude_unset=True) for r in reports],
                "unfinished": unfinished,
            }
        )
        return
    from .gate_tables import listing

    listing(reports)
    for name in unfinished:
        print(f"{name} is unfinished; `lastgood gate resume {name}` goes on")


app.command(analyze, sort_key=5)
