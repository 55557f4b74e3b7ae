"""Finds the release and the writing model for `dataset generate` and `refine`."""

from pathlib import Path

from ..gate.setup import Subject
from ..refine.writer import Writer
from .gate_options import Source
from .gate_subject import model_in, subject_from


def subject(service: str, release: str, files: tuple[Path, ...], actor: str | None) -> Subject:
    return subject_from(Source(files=files, no_baseline=True), service, release, actor)


def writer(
    model: str, about: Subject, files: tuple[Path, ...], max_spend: float | None, actor: str | None
) -> Writer:
    budget, path = max_spend or about.rules.max_spend, Path(model)
    if "/" not in model and path.suffix.lower() not in (".yaml", ".yml", ".json"):
        named = subject(about.policy.service, model, files, actor)
        return Writer(named.candidate, about.policy, budget)
    return Writer(model_in(path), None, budget)
