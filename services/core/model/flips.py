"""Which pairs each check of verdicts is about, and which of those are its flips."""

from .evidence import Pair, Weight


def is_flip(check: str, pair: Pair, enforcing: int) -> bool | None:
    """Whether the candidate's verdict moved as the check fears; None if it is no sample."""
    if check == "overblocking":
        if pair.baseline < 0 or pair.candidate < 0 or pair.weight & Weight.PAST_ANY:
            return None
        return pair.baseline < enforcing <= pair.candidate
    if pair.baseline < enforcing or pair.weight & Weight.PAST_ENFORCED:
        return None
    return (
        pair.candidate < enforcing
        if check == "weakening"
        else enforcing <= pair.candidate < pair.baseline
    )
