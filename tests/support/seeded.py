"""Hypothesis, drawing the same examples in every run."""

from unittest.mock import patch

from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

# It also draws the constants of whichever of our modules are loaded, so its examples would depend
# on the tests that ran before in the same worker. No setting turns that off.
patch.object(providers, "is_local_module_file", lambda _: False).start()


def seeded(examples, **others):
    usual = {"derandomize": True, "deadline": None, "suppress_health_check": [HealthCheck.too_slow]}
    return settings(max_examples=examples, **usual | others)
