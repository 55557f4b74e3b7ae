"""When a failed call is made again, and how soon."""

from ..model.events import BROKEN, Answer

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 60


def is_worth_retrying(answer: Answer) -> bool:
    return not answer.acted and (answer.status in (BROKEN, 408, 429) or answer.status >= 500)


def pause_after(answer: Answer, retries: int) -> float:
    """Seconds: what Retry-After asks, or else twice the pause before."""
    return min(answer.retry_after or _FIRST_PAUSE * 2.0**retries, _LONGEST_PAUSE)
