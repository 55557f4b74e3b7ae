"""Proposals as `lastgood refine` shows them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..core.model.manifest import Release, digest
from ..refine.proposals import Pass, Proposal
from . import tables
from .output import print_json
from .tables import terminal, text

_STYLES = {"+": "green", "-": "red", "@": "dim"}


def whole(proposal: Proposal) -> dict[str, Any]:
    return proposal.model_dump(mode="json", exclude={"before", "after"}) | {
        "service": proposal.before.manifest.service,
        "before": _release(proposal.before),
        "after": proposal.after and _release(proposal.after),
        "best": proposal.best and proposal.best.number,
        "diff": proposal.diff,
        "summary": proposal.summary,
    }


def show(proposal: Proposal) -> None:
    out = terminal()
    out.print(
        text(f"proposal {proposal.id} for {proposal.before.name}, by {proposal.model}", "bold")
    )
    if proposal.passes:
        lines = [("start", f"{proposal.start:.1%}", "", "", ""), *map(_line, proposal.passes)]
        out.print(tables.listing(("pass", "accuracy", "result", "why", "gate run"), lines))
    if proposal.best:
        out.print()
        for line in proposal.diff.split("\n"):
            out.print(text(line.expandtabs(4), _STYLES.get(line[:1], "")), soft_wrap=True)
        if proposal.best.changes:
            out.print(text(f"\nThe model says: {proposal.best.changes}"), soft_wrap=True)
    out.print(text(f"\n{proposal.summary}"), soft_wrap=True)


def next_step(proposal: Proposal, manifest: Path | None) -> str:
    if not proposal.after:
        return "nothing was changed"
    if proposal.state == "proposed":
        return f"to decide: lastgood refine --proposal {proposal.id} --accept, or --reject"
    if proposal.state == "rejected":
        return f"rejected by {proposal.decided_by}; nothing was changed"
    said = f"accepted by {proposal.decided_by} as {proposal.after.name}"
    if not manifest:
        return said
    registered = " and registered" * proposal.is_from_server
    return f"{said}, written to {manifest}{registered}; gate it next, with `lastgood gate run`"


def listing(proposals: Sequence[Proposal], as_json: bool) -> None:
    if as_json:
        print_json(list(map(whole, proposals)))
    elif not proposals:
        print("no proposals yet; `lastgood refine --help` says how to make one")
    else:
        lines = [
            (it.id, it.before.name, f"{it.start:.1%}", _accuracy(it.best), it.state)
            for it in proposals
        ]
        terminal().print(tables.listing(("proposal", "release", "before", "after", "state"), lines))


def _release(release: Release) -> dict[str, Any]:
    return {"release": release.name, "digest": digest(release), "prompt": release.system_prompt}


def _accuracy(one: Pass | None) -> str | None:
    return f"{one.accuracy.candidate:.1%}" if one and one.accuracy else None


def _line(one: Pass) -> tuple[object, ...]:
    return one.number, _accuracy(one), one.result.replace("_", " "), one.why, one.run
