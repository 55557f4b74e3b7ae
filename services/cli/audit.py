"""dataset audit and dataset split. Neither needs a server."""

import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter, validators

from ..core.errors import BadInput, Refused
from ..core.words import count, percent
from .connect import actor_name
from .dataset_options import AS_WRITTEN, Partition, Reading, library
from .options import Actor, Json, Paths, Texts
from .output import print_json, say, tell

if TYPE_CHECKING:
    from ..core.model.bundle import Bundle
    from ..core.model.dataset import Row

Similarity = Annotated[float, Parameter(validator=validators.Number(gte=0.6, lte=1))]
Share = Annotated[float, Parameter(validator=validators.Number(gt=0, lt=1))]

_SHOWN = 5


def audit(
    *datasets: str,
    holdout: Texts = (),
    adversarial: Texts = (),
    release: Paths = (),
    policy: Paths = (),
    similarity: Similarity = 0.7,
    embeddings: str | None = None,
    cosine: Share = 0.85,
    reading: Reading = AS_WRITTEN,
    actor: Actor = None,
    as_json: Json = False,
) -> None:
    """Look for leaks between partitions, secrets, and gaps in a dataset.

    Parameters
    ----------
    datasets
        Files or kept datasets, audited together.
    holdout
        A file or dataset whose rows are the holdout. Repeatable.
    adversarial
        A file or dataset whose rows are adversarial. Repeatable.
    release
        A manifest, whose prompt and other files are searched for the rows. Repeatable.
    policy
        A policy, whose critical slices must have enough rows.
    similarity
        From which two texts are near-duplicates.
    embeddings
        Also compare meanings, with this ONNX model: a folder, or a name on the model hub such as
        Xenova/all-MiniLM-L6-v2.
    cosine
        From which two texts are close in meaning.
    """
    from ..datasets.audit import checks, meaning
    from ..datasets.audit.sources import gather
    from ..datasets.audit.text import prompt_of

    refs: list[tuple[str, Partition | None]] = [(ref, None) for ref in datasets]
    refs += [(ref, "holdout") for ref in holdout]
    refs += [(ref, "adversarial") for ref in adversarial]
    if not refs:
        raise BadInput("name what to audit: lastgood dataset audit train.csv --holdout test.csv")
    if twice := [ref for ref, uses in Counter(ref for ref, _ in refs).items() if uses > 1]:
        raise BadInput(f"{twice[0]} is named twice")
    against = _bundle(release, policy)
    encoder = meaning.Encoder(embeddings) if embeddings else None
    options = reading.options(answers=not reading.verdicts, keep_duplicates=True)
    gathered = gather(library(), refs, options, actor_name(actor))
    rows = gathered.rows
    findings = checks.audit(
        rows,
        files=gathered.files,
        against=against,
        similarity=similarity,
        meanings=meaning.Meanings(encoder, list(map(prompt_of, rows)), cosine) if encoder else None,
    )
    blocking = sum(finding.blocks for finding in findings)
    report = {
        "passed": not blocking,
        "rows": Counter(row.partition for row in rows),
        "findings": [
            {
                "check": finding.check,
                "severity": "blocking" if finding.blocks else "warning",
                "message": finding.message,
                "count": len(finding.rows),
                "rows": list(map(gathered.name, finding.rows[: None if as_json else _SHOWN])),
            }
            for finding in findings
        ],
    }
    if as_json:
        print_json(report)
    else:
        tell(_in_words(report))
    if blocking:
        sys.exit(Refused.exit_code)


def split(
    dataset: str,
    /,
    *,
    holdout: Share = 0.2,
    seed: int = 0,
    name: str | None = None,
    similarity: Similarity = 0.7,
    reading: Reading = AS_WRITTEN,
    actor: Actor = None,
    as_json: Json = False,
) -> None:
    """Set a holdout aside, keeping related rows together, and save that as a new version.

    Parameters
    ----------
    dataset
        A file or a kept dataset.
    holdout
        The share of the rows to hold out, adversarial ones aside.
    seed
        The same seed gives the same split.
    name
        The name to keep it under; by default, its own.
    similarity
        From which two texts are near-duplicates.
    """
    from ..datasets import split as splitting
    from ..datasets.editing import still_held

    kept = library()
    source, notes = kept.open(dataset, reading.options())
    name = name or source.name

    def edit(latest: "list[Row]") -> "list[Row]":
        rows = still_held(source.rows, latest)
        return splitting.split(rows, holdout, seed, similarity)

    result = kept.change(name, edit, f"held out {percent(holdout)} with seed {seed}")
    sizes = Counter(row.partition for row in result.rows)
    if sizes["holdout"]:
        kept.record_use(result, "split", actor_name(actor), sizes["holdout"])
    share = sizes["holdout"] / max(sizes["holdout"] + sizes["development"], 1)
    if abs(share - holdout) > 0.1 * holdout:
        notes.append(
            f"the holdout is {percent(share)}, not {percent(holdout)}: "
            "related rows stay together, and no row leaves the holdout"
        )
    message = "\n".join([*notes, f"saved {name}@{result.digest[:12]}: {_sizes(sizes)}"])
    say({"name": name, "digest": result.digest, "rows": sizes, "message": message}, as_json)


def _bundle(manifests: tuple[Path, ...], policies: tuple[Path, ...]) -> "Bundle":
    from ..core.files.loader import load
    from ..core.model.bundle import Bundle

    bundle = Bundle(releases=load(manifests).releases, policies=load(policies).policies)
    if manifests and not bundle.releases:
        raise BadInput(f"--release: {manifests[0]} holds no manifest")
    if policies and not bundle.policies:
        raise BadInput(f"--policy: {policies[0]} holds no policy")
    return bundle


def _sizes(sizes: Counter[Partition]) -> str:
    return ", ".join(count(size, f"{name} row") for name, size in sorted(sizes.items()))


def _in_words(report: dict[str, Any]) -> str:
    lines = []
    for finding in report["findings"]:
        size = f" ({count(finding['count'], 'row')})" * bool(finding["count"])
        lines.append(f"{finding['severity']:<9} {finding['check']}{size}: {finding['message']}")
        for row in finding["rows"]:
            known_as = f", id {row['id'][:80]!r}" if "id" in row else ""
            lines.append(f"{'':<11} {row['dataset']} row {row['row']}{known_as}")
        if more := finding["count"] - len(finding["rows"]):
            lines.append(f"{'':<11} and {more:,} more, which --json lists")
    if len(report["rows"]) == 1:
        lines.append("with one partition, there is no overlap to look for; see --holdout")
    lines.append(f"{'passed' if report['passed'] else 'blocked'}: {_sizes(report['rows'])}")
    return "\n".join(lines)
