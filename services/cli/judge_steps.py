"""The steps that the judge's commands are made of."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import uvloop

from ..console.client import Client
from ..core import signing
from ..core.errors import LastgoodError, NotFound, Unavailable
from ..core.model.judges import Calibration, Judge
from ..core.model.manifest import as_written
from ..core.upstream.client import Session
from ..core.words import suggestion
from ..judge import calibrate, calibrations
from ..judge.grader import ModelGrader
from ..judge.labels import Labelled
from ..judge.measures import Trial
from ..judge.model import Model
from ..runtime.data_dir import DataDir
from .connect import actor_name, console
from .gate_subject import judges_in, signing_keys
from .judge import LabelsFile
from .judge_labels import read_labels
from .output import mention
from .progress import progress_bar


def judges(service: str, files: Sequence[Path], actor: str | None) -> list[Judge]:
    if files:
        return list(judges_in(files, service).values())
    try:
        return served(console(actor), service)
    except Unavailable as error:
        raise Unavailable(f"{error}\nWith --files FOLDER, no server is needed.") from None


def served(client: Client, service: str) -> list[Judge]:
    found = client.get("services", service, "judges")
    return [Judge.model_validate_json(json.dumps(one)) for one in found]


def named(among: Sequence[Judge], service: str, name: str) -> Judge:
    by_name = {judge.name: judge for judge in among}
    if name not in by_name:
        hint = suggestion(name, by_name) or "; add it under `judges`"
        raise NotFound(f"the policy of {service} has no judge '{name}'{hint}")
    return by_name[name]


def calibrated(
    judge: Judge, file: LabelsFile, concurrency: int, max_spend: float, actor: str | None
) -> tuple[Judge, list[Trial]]:
    """The judge with a new, signed calibration."""
    keys = signing_keys()
    rows, notes = read_labels(file, judge.spec)
    for note in notes:
        mention(note)
    model, trials = None, calibrate.recorded(rows)
    if not file.recorded:
        try:
            model, trials = uvloop.run(_ask(judge, rows, concurrency, max_spend))
        except KeyboardInterrupt:
            raise Unavailable("stopped; nothing was changed") from None
    made = calibrate.calibration(judge, rows, trials, model, actor_name(actor))
    return judge.model_copy(update={"calibration": signing.signed(made, keys)}), trials


async def _ask(
    judge: Judge, rows: Sequence[Labelled], concurrency: int, max_spend: float
) -> tuple[Model, list[Trial]]:
    if not judge.model:
        raise NotFound(
            f"{judge.name} needs the manifest {judge.spec.model} of {judge.service}; "
            "apply it, or put it among the --files"
        )
    async with Session() as session:
        # One row that fails stops the run, so it is worth waiting out a long rate limit.
        grader = ModelGrader.of(session, judge.name, judge.spec, judge.model, retries=5)
        with progress_bar(judge.name) as progress:
            return grader.model, await calibrate.asked(
                grader, rows, concurrency=concurrency, max_spend=max_spend, progress=progress
            )


def keep(judge: Judge, out: Path | None, actor: str | None, *, on_server: bool) -> None:
    """Recorded grades say nothing of the model in use, so they outdate no calibration."""
    made = judge.calibration
    assert made
    data = DataDir()
    data.write(".gitignore", "*")  # Which makes the folder, for its owner alone.
    kept = made.pins.model and calibrations.Calibrations(data.path).keep(made)
    if out:
        calibrations.write(made, out)
    if kept and on_server:
        try:
            mention(file(made, actor)["message"])
        except LastgoodError as error:
            again = f"`lastgood judge file {kept}` tries again"
            raise Unavailable(f"the server does not have it yet: {error}\n{again}") from None


def file(calibration: Calibration, actor: str | None) -> Any:
    fields = json.loads(as_written(calibration))
    return console(actor).post("services", calibration.service, "calibrations", **fields)
