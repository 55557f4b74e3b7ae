"""A trusted judge in a reviewer's seat."""

from ..core.model.disagreement import Shown
from ..core.model.review import Choice, Item, Mark
from ..judge.grader import ModelGrader
from ..judge.model import ModelError

_CHOICES: dict[str, Choice] = {"first": "a", "second": "b", "tie": "unsure"}


async def mark_of(grader: ModelGrader, item: Item) -> Mark:
    """A tie, or a reply that is no grade, is `unsure`: neither can show that a flip is harmless."""
    try:
        preference = await grader.compare(item.request, _text(item.a), _text(item.b))
    except ModelError as error:
        if not error.is_bad_reply:
            raise
        return Mark(right="unsure")
    return Mark(right=_CHOICES[preference.winner], failure=grader.spec.failure)


def _text(shown: Shown) -> str:
    return "\n".join(filter(None, (shown.text or shown.verdict, *shown.tool_calls)))
