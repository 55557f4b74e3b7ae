"""The service that every benchmark rolls out, a guard with a chat API, and its requests."""

import json
import random
from typing import Any

from .litellm_proxy import KEY

SERVICE, BASELINE, CANDIDATE = "guard", "guard-1", "guard-2"
ROUTE = "/v1/chat/completions"
KB = 1_000

_USERS = 1_000_000
_LANGUAGES = {"en": 55, "de": 15, "ja": 10, "es": 10, "fr": 5, "pt": 5}
_PLANS = {"free": 70, "team": 25, "enterprise": 5}
_TEXT = (
    "please summarise the attached invoice and explain why our deployment failed after "
    'Tuesday\'s "quick" migration, then draft\n a reply für Müller 請求書 mañana'
)
_WORDS = _TEXT.split(" ")


def policy(**changes: Any) -> dict[str, Any]:
    """A canary at 25% that outlasts the run, with no cap in its way. `slices` adds to two."""
    slices = {
        "language": {"from": "header:X-Language", "values": [*_LANGUAGES][:5], "critical": ["ja"]},
        "plan": {"from": "body:$.metadata.plan", "values": [*_PLANS]},
    }
    return {
        "kind": "policy",
        "service": SERVICE,
        "routes": [f"POST {ROUTE}"],
        "unit": "header:X-User-Id",
        "verdicts": {"allowing": ["allow"], "enforcing": ["warn", "block"]},
        "stages": [{"canary": 25, "for": "1h"}],
        "budget": {"calls_per_minute": 10_000_000},
        # Its work is done, but cores that the benchmark itself has crowded cannot breach it.
        "checks": {"latency": 100},
        **changes,
        "slices": slices | changes.get("slices", {}),
    }


def manifest(release: str, upstream: str, shadow_upstream: str) -> dict[str, Any]:
    """The candidate sets the model, so each body that goes to it is parsed and rewritten."""
    return {
        "kind": "manifest",
        "service": SERVICE,
        "release": release,
        "upstream": upstream,
        "shadow_upstream": shadow_upstream,
        "verdict": {"path": "$.choices[0].message.content"},
        "request": {"set": {"model": release}} if release == CANDIDATE else {},
    }


def answer(verdict: str) -> str:
    message = {"role": "assistant", "content": verdict}
    return json.dumps(
        {
            "id": "chatcmpl-9f8e7d6c5b4a",
            "object": "chat.completion",
            "created": 1_790_000_000,
            "model": "guard",
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 230, "completion_tokens": 1, "total_tokens": 231},
        }
    )


def verdict_of(case: str) -> str:
    """nginx cannot read a body, so a number in the query decides: 10% are enforced."""
    return "allow" if case[-1] != "0" else "warn" if case[-2] in "012" else "block"


class Requests:
    """Varied requests, the same in every run, as the bytes that go on the wire."""

    def __init__(self, size: int = KB, **fields: Any) -> None:
        self._random = random.Random(size)
        self._bodies = [self._body(size, fields) for _ in range(max(2_000 * KB // size, 100))]
        self._languages = [name for name, weight in _LANGUAGES.items() for _ in range(weight)]

    def body(self) -> bytes:
        return self._random.choice(self._bodies)

    def draw(self, headers: str = "") -> bytes:
        draw, body = self._random, self.body()
        head = (
            f"POST {ROUTE}?case={draw.randrange(1_000):03} HTTP/1.1\r\nHost: localhost\r\n"
            f"Authorization: Bearer {KEY}\r\nContent-Type: application/json\r\n"
            f"Accept: application/json\r\nX-User-Id: user-{draw.randrange(_USERS)}\r\n"
            f"X-Language: {draw.choice(self._languages)}\r\n"
            f"Content-Length: {len(body)}\r\n{headers}\r\n"
        )
        return head.encode() + body

    def _body(self, size: int, fields: dict[str, Any]) -> bytes:
        draw = self._random
        text = " ".join(draw.choices(_WORDS, k=round(size * draw.uniform(0.8, 1.2) - 180) // 7))
        body = {
            "model": "guard",
            "messages": [
                {"role": "system", "content": "Answer allow, warn or block."},
                {"role": "user", "content": text},
            ],
            "metadata": {"plan": draw.choices([*_PLANS], [*_PLANS.values()])[0]},
        }
        return json.dumps(body | fields, ensure_ascii=False).encode()
