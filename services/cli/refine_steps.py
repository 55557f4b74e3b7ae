"""Shows a proposal, and accepts or rejects it."""

import json
import sys
from pathlib import Path

from ..core.errors import BadInput, LastgoodError, Unavailable
from ..core.files.writer import write_release
from ..core.model.manifest import Release, as_written
from ..core.whereabouts import proposals_path
from ..refine.proposals import Proposal, Proposals
from . import refine_views as views
from .connect import actor_name, console
from .output import print_json, tell


def proposals() -> Proposals:
    return Proposals(proposals_path())


def settle(
    proposal: Proposal,
    accept: bool | None,
    folder: Path | None,
    actor: str | None,
    as_json: bool,
    *,
    may_ask: bool = False,
) -> None:
    """Shows it, and accepts it, rejects it or, for None, leaves it open."""
    if not as_json:
        views.show(proposal)
        if accept is None and may_ask and proposal.state == "proposed":
            accept = _answer()
    manifest = None
    if accept:

        def publish(release: Release) -> None:
            nonlocal manifest
            manifest = _published(proposal, release, folder or Path(release.name), actor)

        proposal = proposals().accept(proposal.id, actor_name(actor), publish)
    elif accept is False:
        proposal = proposals().reject(proposal.id, actor_name(actor))
    message = views.next_step(proposal, manifest)
    if as_json:
        print_json(views.whole(proposal) | {"file": manifest and str(manifest), "message": message})
    else:
        tell(message)


def _answer() -> bool | None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        return None
    try:
        said = input("Accept it as a new manifest? [y]es, [n]o, or Enter to decide later: ")
    except (EOFError, KeyboardInterrupt):
        return None
    return {"y": True, "yes": True, "n": False, "no": False}.get(said.strip().lower())


def _published(proposal: Proposal, release: Release, folder: Path, actor: str | None) -> Path:
    again = f"`lastgood refine --proposal {proposal.id} --accept`"
    try:
        for name, content in release.files.items():
            # The new prompt has the old one's file name, so in its folder it would replace it.
            if (file := folder / name).exists() and file.read_bytes() != content:
                raise BadInput(f"{file} exists and differs; run {again} with another --output")
        manifest = write_release(release, folder)
    except OSError as error:
        raise BadInput(
            f"cannot write in {folder}: {error.strerror}; run {again} with another --output"
        ) from None
    if proposal.is_from_server:
        try:
            console(actor).post("apply", releases=[json.loads(as_written(release))])
        except LastgoodError as error:
            raise Unavailable(
                f"{manifest} is not registered: {error}\n{again} tries again"
            ) from None
    return manifest
