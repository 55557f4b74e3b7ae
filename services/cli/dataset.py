"""The `lastgood dataset` commands. They work on the data folder, with no server."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter, validators

from ..core.errors import BadInput
from ..core.words import count
from .audit import audit, split
from .connect import actor_name
from .dataset_options import (
    ALL,
    AS_WRITTEN,
    Format,
    Picking,
    Reading,
    Risk,
    RowStatus,
    Severity,
    library,
)
from .generate import generate
from .options import Actor, Json
from .output import mention, print_json, say

Why = Annotated[str | None, Parameter(help="Why, for the list of versions.")]

app = App(name="dataset", help="Keep the golden data on which releases are gated.")


@app.command(name="import", sort_key=0)
def import_file(
    file: Path,
    /,
    *,
    name: str | None = None,
    reason: Why = None,
    reading: Reading = AS_WRITTEN,
    as_json: Json = False,
) -> None:
    """Make a JSONL, CSV or TXT file the latest version of a dataset.

    Held-out rows stay held out, unless the file has a holdout of its own or you pass --partition.

    Parameters
    ----------
    name
        The dataset; by default, the file's name without its extension.
    """
    from ..datasets import editing
    from ..datasets.reading import read
    from . import dataset_views as views

    kept, name = library(), name or "-".join(file.stem.split())
    imported, before = read(file, reading.options()), kept.latest().get(name)
    why = reason or f"imported {file.name}"
    changed = editing.replace_all(kept, name, imported.rows, why, reading.partition)
    dataset, notes = changed.dataset, imported.notes + changed.notes
    if before and before.digest != dataset.digest:
        notes.append(
            f"it replaces {views.ref(before)} ({count(before.rows, 'row')}), which is still kept; "
            "`lastgood dataset add` adds to a dataset"
        )
    say(views.saved(dataset, f"imported {count(len(dataset.rows), 'row')}", notes), as_json)


@app.command(sort_key=1)
def export(
    dataset: str,
    /,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    *,
    form: Annotated[Format | None, Parameter(name="--format")] = None,
    holdout: bool = False,
    force: bool = False,
    picking: Picking = ALL,
    actor: Actor = None,
    as_json: Json = False,
) -> None:
    """Write a dataset's rows, without its holdout, to a file or to standard output.

    Parameters
    ----------
    dataset
        NAME, or NAME@DIGEST.
    output
        The file to write.
    form
        By default the file's extension decides, or else it is jsonl.
    holdout
        Include the holdout rows. This is recorded.
    force
        Replace the file if it exists.
    """
    from ..datasets.folder import write_private
    from ..datasets.reading import format_of
    from ..datasets.writing import exported
    from . import dataset_views as views

    if as_json and not output:
        raise BadInput("--json describes the file that was written; name one with --output")
    if output and output.exists() and not force:
        raise BadInput(f"{output} exists; pass --force to replace it")
    form = form or (format_of(str(output), "--format") if output else "jsonl")
    version, notes = library().open(dataset)
    result = exported(picking.filter().of(version), form, holdout=holdout)
    if result.holdout_rows:
        library().record_use(version, "export", actor_name(actor), result.holdout_rows)
    notes += result.notes
    if output:
        write_private(output, result.data)
        told = "\n".join((f"wrote {count(result.rows, 'row')} to {output}", *notes))
        written = {"file": str(output), "exported": result.rows, "notes": notes, "message": told}
        say(views.summary(version) | written, as_json)
    else:
        sys.stdout.buffer.write(result.data)
        sys.stdout.buffer.flush()
        for note in notes:
            mention(note)


@app.command(name="list", sort_key=2)
def list_rows(
    dataset: str | None = None,
    /,
    *,
    picking: Picking = ALL,
    limit: Annotated[int | None, Parameter(validator=validators.Number(gte=1))] = None,
    as_json: Json = False,
) -> None:
    """Show the datasets, or the rows of one. Holdout rows are only counted.

    Parameters
    ----------
    dataset
        NAME, or NAME@DIGEST.
    limit
        The most rows to show; by default 50, or all with --json.
    """
    from . import dataset_views as views

    kept = library()
    if dataset is not None:
        version, _ = kept.open(dataset)
        views.show_rows(version, picking.filter(), limit, as_json)
    elif picking != ALL:
        raise BadInput("filters pick rows; name the dataset: lastgood dataset list NAME")
    else:
        views.show_datasets([kept.open(name)[0] for name in sorted(kept.latest())], as_json)


@app.command(sort_key=3)
def add(
    name: str,
    file: Path | None = None,
    /,
    *,
    prompt: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    expected: str | None = None,
    risk: Risk | None = None,
    category: str | None = None,
    severity: Severity | None = None,
    status: RowStatus | None = None,
    reason: Why = None,
    reading: Reading = AS_WRITTEN,
    as_json: Json = False,
) -> None:
    """Add a file's rows, or one prompt, to a dataset, as a new version.

    Parameters
    ----------
    prompt
        One prompt to add, in place of a file.
    expected
        Its verdict or answer, or several with | between.
    """
    from ..datasets import editing
    from ..datasets.reading import read, read_one
    from . import dataset_views as views

    given = {"input": prompt, "reference": expected, "risk": risk, "slice:category": category}
    given |= {"severity": severity, "status": status}
    fields = {field: value for field, value in given.items() if value is not None}
    if file and not fields:
        imported = read(file, reading.options())
    elif prompt and expected and not file:
        imported = read_one(fields | {"source": reading.source or "manual"}, reading.options())
    else:
        raise BadInput("give either a file, or one row with --prompt TEXT --expected VERDICT")
    why = reason or f"added {file.name if file else 'a prompt'}"
    changed = editing.add(library(), name, imported.rows, why)
    told, notes = f"added {count(changed.by, 'row')}", imported.notes + changed.notes
    say(views.saved(changed.dataset, told, notes) | {"added": changed.by}, as_json)


@app.command(sort_key=4)
def remove(
    name: str, /, *ids: str, picking: Picking = ALL, reason: Why = None, as_json: Json = False
) -> None:
    """Remove rows, by id or by filter, as a new version. Earlier versions keep them."""
    from ..datasets import editing
    from . import dataset_views as views

    changed = editing.remove(library(), name, picking.filter(ids), reason or "removed rows")
    told = f"removed {count(changed.by, 'row')}"
    say(views.saved(changed.dataset, told, []) | {"removed": changed.by}, as_json)


@app.command(sort_key=5)
def versions(name: str, /, *, as_json: Json = False) -> None:
    """Show a dataset's versions, oldest first, and each recorded use of them."""
    from . import dataset_views as views

    kept = library()
    if not kept.history(name):
        kept.find(name)
    views.show_versions(kept.history(name), kept.latest().get(name), kept.uses(name), as_json)


app.command(audit, sort_key=6)
app.command(split, sort_key=7)


@app.command(sort_key=8)
def schema() -> None:
    """Print the JSON Schema of one line of a JSONL dataset."""
    from ..datasets.schema import row_schema

    print_json(row_schema())


app.command(generate, sort_key=8)
