"""The steps that the gate's commands are made of."""

import io
import json
import os
import secrets
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

import uvloop

from ..core import signing
from ..core.errors import BadInput, LastgoodError, NotFound, Unavailable
from ..core.files.loader import load, read_named
from ..core.files.writer import write_release
from ..core.model.bundle import Bundle
from ..core.model.dataset import Dataset
from ..core.model.judges import Calibration, Judge
from ..core.model.manifest import Release, as_written, digest
from ..core.model.policy import Policy
from ..core.model.report import Report
from ..core.words import suggestion
from ..gate.bench import Begun, Bench
from ..gate.derive import derive
from ..gate.formats import FORMATS
from ..gate.replay import Limits, Progress
from ..gate.runs import Run, Runs
from ..gate.setup import Subject
from ..judge import calibrations
from ..runtime.data_dir import DataDir
from .connect import actor_name, console
from .dataset_options import Reading, library, pairs
from .gate_options import Outputs, Pace, Source, Trying
from .output import harmless
from .progress import progress


def runs() -> Runs:
    return Runs(DataDir().path / "runs")


def bench(actor: str | None) -> Bench:
    return Bench(runs(), library(), _keys(), actor_name(actor))


def _keys() -> list[str]:
    key = os.environ.get("LASTGOOD_GATE_KEY") or DataDir().secret("gate_key", secrets.token_hex)
    return signing.keys_in(key)


def subject_from(source: Source, service: str, release: str, actor: str | None) -> Subject:
    if source.files:
        subject = _subject_in(load(source.files), service, release, source)
    elif source.calibration:
        raise BadInput(
            "--calibration goes with --files; a server uses the calibrations filed on it"
        )
    else:
        query = "?" + urlencode({"baseline": source.baseline}) if source.baseline else ""
        try:
            found = console(actor).get("services", service, "releases", release, query=query)
        except Unavailable as error:
            raise Unavailable(f"{error}\nWith --files FOLDER, a gate needs no server.") from None
        subject = Subject.model_validate_json(json.dumps(found))
    return subject.but(baseline=None) if source.no_baseline else subject


def _subject_in(bundle: Bundle, service: str, release: str, source: Source) -> Subject:
    releases: dict[str, Release] = {}
    for one in bundle.releases:
        if one.manifest.service == service and digest(releases.setdefault(one.name, one)) != digest(
            one
        ):
            raise BadInput(f"{one.name} is given twice, with different content")
    policy = _policy_in(bundle, service)
    for name in filter(None, (release, source.baseline)):
        if name not in releases:
            raise NotFound(
                f"the files hold no release '{name}' of {service}{suggestion(name, releases)}"
            )
    models = {spec.model for spec in policy.judges.values()}
    others = [name for name in releases if name != release and name not in models]
    if not (source.baseline or source.no_baseline or len(others) <= 1):
        raise BadInput(f"say which is stable with --baseline: the files hold {', '.join(others)}")
    baseline = releases.get(source.baseline or next(iter(others), release))
    judges = _judges(policy, releases, source.calibration, {})
    return Subject(policy=policy, baseline=baseline, candidate=releases[release], judges=judges)


def _judges(
    policy: Policy,
    releases: Mapping[str, Release],
    files: Sequence[Path],
    earlier: Mapping[str, Judge],
) -> dict[str, Judge]:
    """A judge's calibration is the one given, or else the latest that is known."""
    given, kept = {}, calibrations.Calibrations(DataDir().path)
    for path in files:
        one = calibrations.load(path, _keys())
        if one.service != policy.service or one.judge not in policy.judges:
            raise BadInput(f"{path} is of {one.service}'s {one.judge}, no judge of this policy")
        given[one.judge] = one

    def latest(name: str) -> Calibration | None:
        known = (
            kept.on(policy.service, name),
            earlier[name].calibration if name in earlier else None,
        )
        return max(filter(None, known), key=lambda it: it.at, default=None)

    return {
        name: Judge(
            service=policy.service,
            name=name,
            spec=spec,
            model=releases.get(spec.model),
            calibration=given.get(name) or latest(name),
        )
        for name, spec in policy.judges.items()
    }


def _policy_in(bundle: Bundle, service: str) -> Policy:
    found = {digest(policy): policy for policy in bundle.policies if policy.service == service}
    if len(found) != 1:
        raise BadInput(f"the files must hold one policy for {service}, and they hold {len(found)}")
    return found.popitem()[1]


def as_it_stands(
    run: Run, files: Sequence[Path], calibration: Sequence[Path], actor: str | None
) -> Subject:
    """A run's subject, with its judges' latest calibrations and any policy in the files."""
    setup, bundle = run.setup, load(files) if files else Bundle()
    service, known = setup.policy.service, setup.judges
    policy = _policy_in(bundle, service) if files else setup.policy
    if known and run.is_for_server and not files:
        known = (
            known
            | subject_from(
                Source(), service, (setup.baseline or setup.candidate).name, actor
            ).judges
        )
    models = [it.model for it in setup.judges.values() if it.model]
    models += [it for it in bundle.releases if it.manifest.service == service]
    judges = _judges(policy, {it.name: it for it in models}, calibration, known)
    return setup.but(policy=policy, judges=judges)


def with_changes(subject: Subject, trying: Trying) -> Subject:
    if trying.no_model and not subject.rules.model_off:
        raise BadInput("--no-model needs the policy's `gate.model_off`, such as {use_llm: false}")
    candidate = derive(
        subject.candidate,
        prompt=read_named(trying.prompt) if trying.prompt else None,
        fields=({"model": trying.model} if trying.model else {})
        | (subject.rules.model_off if trying.no_model else {}),
        thresholds=pairs("--threshold", trying.threshold, "HIJACK=0.8"),
    )
    # A release that is compared with itself would pass whatever it does.
    is_itself = subject.baseline and digest(subject.baseline) == digest(candidate)
    return subject.but(baseline=None if is_itself else subject.baseline, candidate=candidate)


def opened(ref: str, reading: Reading, subject: Subject) -> Dataset:
    verdicts = subject.policy.verdicts
    options = reading.options(verdicts=verdicts.labels if verdicts else None, answers=not verdicts)
    dataset, notes = library().open(ref, options)
    for note in notes:
        _mention(note)
    return dataset


def finish(bench: Bench, begun: Begun, pace: Pace) -> Run:
    run, rules = begun.run, begun.run.setup.rules
    if begun.is_resumed:
        _mention(f"going on with run {run.id}")
    limits = Limits(pace.concurrency or rules.concurrency, pace.max_spend or rules.max_spend)
    try:
        with _progress_bar(run.id) as progress:
            uvloop.run(bench.finish(begun, limits, progress))
    except KeyboardInterrupt:
        raise Unavailable(
            f"stopped; the same command, or `lastgood gate resume {run.id}`, goes on"
        ) from None
    return run


@contextmanager
def _progress_bar(title: str) -> Iterator[Progress]:
    with progress(logs_steps=False) as show:
        show(title, 0, 0)
        yield lambda done, total: show(title, done, total)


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
    if outputs.as_json:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # JSON is UTF-8 in every locale.
        FORMATS["json"](report, run.results(), sys.stdout)
    else:
        from .gate_tables import show

        show(report, run.results())
    if (candidate := run.setup.candidate).manifest.origin:
        _mention(f"{candidate.name} is in {write_release(candidate, run.folder / 'release')}")
    if file_as is not None and report.profile == "full":
        _file(report, candidate, file_as)
    return report.recommendation


def _file(report: Report, candidate: Release, actor: str) -> None:
    client = console(actor)
    try:
        if candidate.manifest.origin:
            client.post("apply", releases=[json.loads(as_written(candidate))])
        _mention(
            client.post("services", report.service, "reports", **json.loads(as_written(report)))[
                "message"
            ]
        )
    except LastgoodError as error:
        raise Unavailable(
            f"run {report.id} is kept here, but no rollout can use it yet: {error}"
        ) from None


def _mention(note: str) -> None:
    print(harmless(note), file=sys.stderr)
