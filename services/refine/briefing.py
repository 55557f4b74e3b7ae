"""What a model is told about a release and its rows, and what that must not give away."""

import json
import re
from collections.abc import Mapping, Sequence

from ..core.errors import Refused
from ..core.model.dataset import Row
from ..core.model.manifest import Release
from ..core.model.policy import Policy
from ..core.redact import Redactor
from ..core.words import count
from ..datasets.audit.examples import shown_to
from ..datasets.audit.near import SIMILARITY

_ESCAPES = re.compile(r'(\\[nrt"]|\\u[0-9a-fA-F]{4})+')


def redacted(redactor: Redactor, text: str) -> str:
    """It may be JSON, or a cut piece of it, in which an escape would hide a secret."""
    plain = _ESCAPES.sub(lambda run: json.loads(f'"{run[0]}"'), text)
    plain = plain.encode(errors="replace").decode()  # The cut may have halved a surrogate pair.
    cleaned = redactor.redact(plain)
    return redactor.redact(text) if cleaned == plain else cleaned


def verdicts_of(policy: Policy) -> dict[str, str]:
    if not (verdicts := policy.verdicts):
        return {}
    return {
        "verdicts": f"These let a request through: {', '.join(verdicts.allowing)}. "
        f"These act against it, mildest first: {', '.join(verdicts.enforcing)}."
    }


def quoted(release: Release, texts: Mapping[str, str], rows: Sequence[Row]) -> set[int]:
    """The places of the rows that one of the texts holds, word for word or nearly."""
    # The audit searches a release's files, so the texts stand in for those.
    files = {name: text.encode() for name, text in texts.items()}
    findings = shown_to(release.model_copy(update={"files": files}), rows, SIMILARITY)
    return {place for finding in findings for place in finding.rows}


def check_discreet(release: Release, texts: Mapping[str, str], rows: Sequence[Row]) -> None:
    """A secret row must not reach the model by way of the release's own files."""
    if found := quoted(release, texts, [row for row in rows if row.is_secret]):
        raise Refused(
            f"{release.name} quotes {count(len(found), 'holdout or restricted row')}, which no "
            "model may be shown; `lastgood dataset audit --release` says which"
        )
