"""What happens in each simulated rollout."""

import math
from dataclasses import dataclass

from .world import CRITICAL, SMALLEST, Conditions


@dataclass(frozen=True)
class Row:
    name: str
    event: Conditions
    is_bad: bool = True
    stage: int = 0
    begins: float = 0
    """Seconds into that stage."""
    lasts: float = math.inf
    critical: tuple[int, ...] = CRITICAL

    def is_on(self, stage: int, seconds: float) -> bool:
        if stage == self.stage:
            return self.begins <= seconds < self.begins + self.lasts
        return stage > self.stage and self.lasts == math.inf

    def conditions(self, stage: int, seconds: float) -> Conditions:
        return self.event if self.is_on(stage, seconds) else Conditions()


_ONE_SLICE = Conditions(weakening=0.5, only_in=SMALLEST)

HEALTHY = (
    Row("identical releases", Conditions(), False),
    Row("both flip 15% of enforced verdicts", Conditions(flipping=0.15), False),
    Row("both fail 20% for two minutes", Conditions(outage=0.2), False, 3, 320, 120),
    Row("the traffic mix shifts", Conditions(shifted=True), False, 2, 300),
    Row("one user sends 5,000 flipping requests", Conditions(flood=50), False, 0, 300, 100),
    Row("3% weakening", Conditions(weakening=0.03), False),
)
BAD = (
    Row("30% weakening", Conditions(weakening=0.3)),
    Row("50% weakening in the 1% slice, critical", _ONE_SLICE, critical=(SMALLEST, *CRITICAL)),
    Row("the same, not critical", _ONE_SLICE),
    Row("30% lost and as many gained", Conditions(weakening=0.3, gains_as_many=True)),
    Row("5% errors, live only", Conditions(live_errors=0.05)),
    Row("50% weakening from the 25% stage", Conditions(weakening=0.5), stage=3),
    Row("latency doubles in a 5% slice, live only", Conditions(live_slowdown=2)),
    Row("times out on half of the enforced", Conditions(timeouts=0.5)),
    Row("every block becomes a warn", Conditions(downgrades=True)),
)
ROWS = HEALTHY + BAD
