"""Carries out a gate run, in the data folder."""

import uvloop

from ..core.errors import BadInput, Unavailable
from ..core.model.dataset import Dataset
from ..gate.bench import Begun, Bench
from ..gate.replay import Limits
from ..gate.runs import Run
from ..gate.setup import Subject
from .connect import actor_name
from .dataset_options import Reading, library
from .gate_options import Pace, runs
from .gate_subject import signing_keys
from .output import mention
from .progress import progress_bar


def bench(actor: str | None) -> Bench:
    return Bench(runs(), library(), signing_keys(), actor_name(actor))


def opened(ref: str, reading: Reading, subject: Subject) -> Dataset:
    verdicts = subject.policy.verdicts
    options = reading.options(verdicts=verdicts.labels if verdicts else None, answers=not verdicts)
    dataset, notes = library().open(ref, options)
    for note in notes:
        mention(note)
    return dataset


def check_budget(subject: Subject, pace: Pace) -> None:
    called = (*subject.releases.values(), *(judge.model for judge in subject.judges.values()))
    if pace.max_spend and not any(release and release.manifest.prices for release in called):
        raise BadInput(
            f"--max-spend {pace.max_spend:g} would never stop this run, since no release or judge "
            "in it has `prices`; give their manifests prices, or leave it out"
        )


def finish(bench: Bench, begun: Begun, pace: Pace) -> Run:
    run, rules = begun.run, begun.run.setup.rules
    if begun.is_resumed:
        mention(f"going on with run {run.id}")
    limits = Limits(pace.concurrency or rules.concurrency, pace.max_spend or rules.max_spend)
    try:
        with progress_bar(run.id) as progress:
            uvloop.run(bench.finish(begun, limits, progress))
    except KeyboardInterrupt:
        raise Unavailable(
            f"stopped; the same command, or `lastgood gate resume {run.id}`, goes on"
        ) from None
    return run
