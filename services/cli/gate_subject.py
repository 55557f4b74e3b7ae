"""Finds what a gate run is about, in files or on the server: policy, releases and judges."""

import json
import os
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..core import signing
from ..core.errors import BadInput, NotFound, Unavailable
from ..core.files.loader import load, read_named
from ..core.model.bundle import Bundle
from ..core.model.judges import Calibration, Judge
from ..core.model.manifest import Release, digest
from ..core.model.policy import Policy
from ..core.whereabouts import data_path
from ..core.words import suggestion
from ..gate.derive import derive
from ..gate.runs import Run
from ..gate.setup import Subject
from ..judge import calibrations
from ..runtime.data_dir import DataDir
from .connect import console, query_of
from .dataset_options import pairs
from .gate_options import Source, Trying
from .output import mention


def signing_keys() -> list[str]:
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
        query = query_of(baseline=source.baseline)
        try:
            found = console(actor).get("services", service, "releases", release, query=query)
        except Unavailable as error:
            raise Unavailable(f"{error}\nWith --files FOLDER, a gate needs no server.") from None
        subject = Subject.model_validate_json(json.dumps(found))
        if not (subject.baseline or source.no_baseline):
            mention(
                f"{service} has no stable release to compare with, so the report will say to "
                f"hold; name one with `lastgood adopt {service} RELEASE`, or give --baseline"
            )
    return subject.but(baseline=None) if source.no_baseline else subject


def _subject_in(bundle: Bundle, service: str, release: str, source: Source) -> Subject:
    releases, policy = _releases_in(bundle, service), _policy_in(bundle, service)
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


def judges_in(files: Sequence[Path], service: str) -> dict[str, Judge]:
    bundle = load(files)
    return _judges(_policy_in(bundle, service), _releases_in(bundle, service), (), {})


def _judges(
    policy: Policy,
    releases: Mapping[str, Release],
    files: Sequence[Path],
    earlier: Mapping[str, Judge],
) -> dict[str, Judge]:
    """A judge's calibration is the one given, or else the latest that is known."""
    given, kept = {}, calibrations.Calibrations(data_path())
    for path in files:
        one = calibrations.load(path, signing_keys())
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


def _releases_in(bundle: Bundle, service: str) -> dict[str, Release]:
    releases: dict[str, Release] = {}
    for one in bundle.releases:
        if one.manifest.service != service:
            continue
        if digest(releases.setdefault(one.name, one)) != digest(one):
            raise BadInput(f"{one.name} is given twice, with different content")
    return releases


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
        registered = setup.baseline or setup.candidate
        known = known | subject_from(Source(), service, registered.name, actor).judges
    models = {it.model.name: it.model for it in setup.judges.values() if it.model}
    judges = _judges(policy, models | _releases_in(bundle, service), calibration, known)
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


def model_in(file: Path) -> Release:
    if len(found := load([file]).releases) != 1:
        raise BadInput(f"--model: {file} must hold one manifest, and it holds {len(found)}")
    return found[0]
