"""What refining found, kept in the data folder until a person accepts or rejects it."""

import difflib
import secrets
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from ..core.errors import NotFound, Refused, Unavailable
from ..core.model.base import FormatVersion, Frozen
from ..core.model.manifest import Release, as_written
from ..core.model.report import Comparison
from ..core.words import count
from ..datasets.folder import Folder

State = Literal["proposed", "accepted", "rejected", "unchanged"]
"""`unchanged` if no pass was better than the start, so there is nothing to decide."""


class Pass(Frozen):
    number: int
    result: Literal["better", "not_better", "refused", "failed"]
    """`refused` broke a rule, and `failed` got no usable reply or no measurement."""
    why: str
    changes: str = ""
    """The model's own account."""
    run: str | None = None
    accuracy: Comparison | None = None
    """Against the start, on the measuring rows."""


class Proposal(Frozen):
    """It holds prompts, names and numbers, and no row."""

    version: FormatVersion = 1
    id: str
    created: datetime
    actor: str
    state: State
    dataset: str
    dataset_digest: str
    studied_rows: int
    measuring_rows: int
    model: str
    model_digest: str
    target: float
    start: float
    """The accuracy before any pass."""
    passes: tuple[Pass, ...]
    stopped: str
    is_cut_short: bool
    spent: float
    before: Release
    after: Release | None
    is_from_server: bool
    decided_by: str | None = None
    decided_at: datetime | None = None

    @property
    def best(self) -> Pass | None:
        return next((one for one in reversed(self.passes) if one.result == "better"), None)

    @property
    def diff(self) -> str:
        if not self.after:
            return ""
        old, new = ((it.system_prompt or "").splitlines() for it in (self.before, self.after))
        return "\n".join(
            difflib.unified_diff(old, new, self.before.name, self.after.name, lineterm="")
        )

    @property
    def summary(self) -> str:
        rows = count(self.measuring_rows, "measuring row")
        if not (self.best and (it := self.best.accuracy)):
            return (
                f"{self.before.name} stays as it is, at {self.start:.1%} on {rows}: {self.stopped}."
            )
        delta, lower, upper = (100 * (share or 0) for share in (it.delta, it.lower, it.upper))
        said = [
            f"Pass {self.best.number} takes accuracy from {it.baseline:.1%} to {it.candidate:.1%} "
            f"on {rows} that the model never saw: {delta:+.1f} points "
            f"(paired 95% interval {lower:+.1f} to {upper:+.1f}).",
            f"It stopped because {self.stopped}.",
        ]
        if lower <= 0:
            said.append("The interval includes no gain, so this may be chance.")
        if (tried := sum(bool(one.accuracy) for one in self.passes)) > 1:
            said.append(f"Being the best of {tried} on the same rows flatters it and its interval.")
        return " ".join([*said, "Only a gate run with a holdout can confirm it."])


def new_id() -> str:
    return f"{datetime.now(UTC):%Y%m%d}-{secrets.token_hex(4)}"


class Proposals:
    def __init__(self, folder: Path) -> None:
        self._folder = Folder(folder)

    def __iter__(self) -> Iterator[Proposal]:
        """Newest first."""
        found = map(self._read, self._ids())
        return iter(sorted(found, key=lambda proposal: proposal.created, reverse=True))

    def find(self, part: str) -> Proposal:
        """By its id, or by any part of it that no other has."""
        match [name for name in self._ids() if part and part in name]:
            case [name]:
                return self._read(name)
            case []:
                raise NotFound(
                    f"there is no proposal {part!r}; `lastgood refine --list` shows them"
                )
            case several:
                raise NotFound(f"{part!r} is part of {len(several)} proposals' ids; give more")

    def add(self, proposal: Proposal) -> None:
        with self._folder.locked():
            self._write(proposal)

    def accept(self, part: str, actor: str, publish: Callable[[Release], object]) -> Proposal:
        """It stays open if `publish` raises. Accepting again only publishes again."""
        return self._decide(part, "accepted", actor, publish)

    def reject(self, part: str, actor: str) -> Proposal:
        return self._decide(part, "rejected", actor, lambda _: None)

    def _decide(
        self, part: str, state: State, actor: str, act: Callable[[Release], object]
    ) -> Proposal:
        with self._folder.locked():
            proposal = self.find(part)
            if not proposal.after:
                raise Refused(
                    f"{proposal.id} found no better prompt, so there is nothing to decide"
                )
            if proposal.state not in ("proposed", state):
                raise Refused(
                    f"{proposal.id} was already {proposal.state} by {proposal.decided_by}"
                )
            act(proposal.after)
            if proposal.state != state:
                decision = {"state": state, "decided_by": actor, "decided_at": datetime.now(UTC)}
                self._write(proposal := proposal.model_copy(update=decision))
            return proposal

    def _ids(self) -> list[str]:
        return [file.stem for file in self._folder.path.glob("*.json")]

    def _read(self, name: str) -> Proposal:
        try:
            return Proposal.model_validate_json(self._folder.read(f"{name}.json") or b"")
        except ValidationError as error:
            path, why = self._folder.path / f"{name}.json", error.errors()[0]["msg"]
            raise Unavailable(f"cannot use {path}: {why}") from None

    def _write(self, proposal: Proposal) -> None:
        self._folder.write(f"{proposal.id}.json", as_written(proposal).encode())
