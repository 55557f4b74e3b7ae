from collections import Counter

from lastgood.core.model.evidence import Evidence, Key, Pair
from lastgood.core.model.slicing import OVERALL

ALLOW, WARN, BLOCK = range(3)
HEALTHY = {Pair(ALLOW, ALLOW): 900, Pair(BLOCK, BLOCK, BLOCK): 100}


def counts(pairs, *, step=0, live=False, slices=()):
    return Counter(
        {
            Key(step, live, pair.cell, name): n
            for pair, n in pairs.items()
            for name in (OVERALL, *slices)
        }
    )


def evidence(settled, unsettled=None, lost=0):
    everything = settled + (unsettled or Counter())
    eligible = Counter({0: lost})
    for key, n in everything.items():
        eligible[key.step] += n * (key.slice == OVERALL)
    return Evidence(everything, settled, eligible)
