"""A policy's judges as this server knows them, and the say that each has in a rollout."""

from collections.abc import Iterable, Iterator, Mapping

from ..canary.situation import Situation
from ..core.errors import Refused
from ..core.model.evidence import unafforded
from ..core.model.judges import Judge
from ..core.model.policy import Policy
from ..core.store import Store
from ..core.words import count
from ..judge.standing import untrusted


async def judges_of(store: Store, policy: Policy) -> dict[str, Judge]:
    if not policy.judges:
        return {}
    service = policy.service
    known = await store.catalog.digests(service)
    return {
        name: Judge(
            service=service,
            name=name,
            spec=spec,
            model=await store.catalog.release(service, spec.model) if spec.model in known else None,
            calibration=await store.calibrations.on(service, name),
        )
        for name, spec in policy.judges.items()
    }


def check_is_no_judge(policy: Policy, release: str) -> None:
    for name, spec in policy.judges.items():
        if spec.model == release:
            raise Refused(
                f"{release} is the model of the judge {name}, and cannot serve {policy.service}"
            )


def observing(policy: Policy, judges: Iterable[str]) -> Policy:
    """The policy for a rollout to freeze, so that no later calibration rewrites its decisions."""
    return policy.model_copy(update={"observe": tuple(dict.fromkeys((*policy.observe, *judges)))})


def warnings(at: Situation, judges: Mapping[str, Judge]) -> Iterator[str]:
    reasons, evidence = untrusted(judges, at.now), at.evidence
    for name in judges:
        why = reasons.get(name)
        if name in at.policy.observe:
            why = why or "it has been only observed since this rollout began"
            yield f"the judge {name} is diagnostic only: {why}"
        elif why and not at.ended:
            yield f"the judge {name} was trusted when this rollout began, but now {why}"
        graded, errors = evidence.grading(name)
        if failed := errors.total():
            kinds = ", ".join(f"{n:,} {kind}" for kind, n in errors.most_common())
            pairs = count(graded + failed, "pair")
            yield f"the judge {name} gave no grade on {failed:,} of {pairs} ({kinds})"
        if left_out := evidence.totals[unafforded(name)]:
            yield f"the judge {name} left out {count(left_out, 'pair')}, past its spend_per_day"
