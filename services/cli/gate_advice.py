"""When no call works, the fault is likelier in the files than in the release. Says where."""

import json
from collections import Counter
from collections.abc import Iterator

from ..core.model.report import ERROR
from ..gate.cases import route_of
from ..gate.runs import Run


def advice(run: Run) -> Iterator[str]:
    """It quotes no row and no answer, since either may be holdout or restricted."""
    setup = run.setup
    for side, release in (("baseline", setup.baseline), ("candidate", setup.candidate)):
        if release and (cause := _cause_of_total_failure(run, side)):
            method, path, api = route_of(setup)
            url = (release.manifest.shadow_upstream or "").rstrip("/") + path
            body = setup.rules.body or api.asking("$input", None, {})
            yield (
                f"No call to {release.name} worked ({cause}). Check each of these:\n"
                f"  shadow_upstream and the policy's route: {method} {url}\n"
                f"  the policy's gate.body, before the manifest's changes: {json.dumps(body)}"
                + "\n  the manifest's verdict, which says where in the answer to look"
                * bool(release.manifest.verdict)
            )


def _cause_of_total_failure(run: Run, side: str) -> str | None:
    causes = Counter[str]()
    for row in run.results():
        if outcome := getattr(row, side):
            if outcome.actual != ERROR:
                return None
            causes.update(outcome.failures)
    return max(causes, key=causes.__getitem__, default=None)
