from lastgood.core.model.manifest import Manifest, Release
from lastgood.core.model.policy import Policy

HOUR = "1h"
QUICK = {"errors": 0.1, "overblocking": 0.1, "weakening": 0.3, "downgrade": 0.3}
"""Limits that a good release clears on a hundred pairs, for when they are not the point."""


def policy(service="guard", **fields):
    return Policy.model_validate(policy_fields(service, **fields))


def policy_fields(service="guard", **fields):
    """Latency is not judged unless asked for, since tests share their cores."""
    fields["checks"] = {"latency": False} | fields.get("checks", {})
    return {
        "kind": "policy",
        "service": service,
        "routes": ["POST /v1/check"],
        "unit": "header:X-User-Id",
        "verdicts": {"allowing": ["allow"], "enforcing": ["warn", "block"]},
        "stages": [{"shadow": 100, "for": 0}, {"canary": 50, "for": 0}],
    } | fields


def release(name, url="http://127.0.0.1:1", service="guard", files=None, **fields):
    manifest = Manifest.model_validate(
        {
            "kind": "manifest",
            "service": service,
            "release": name,
            "upstream": url,
            "shadow_upstream": f"{url}/shadow",
            "verdict": {"path": "$.verdict"},
        }
        | fields
    )
    return Release(manifest=manifest, files=files or {})


def canary(percent):
    """Stages that stay at this percentage for the whole of a test."""
    return [{"canary": percent, "for": HOUR}]
