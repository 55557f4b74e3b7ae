"""A model for tests: a real OpenAI-compatible server, whose replies a test scripts."""

import inspect
import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime

from aiohttp import web
from lastgood.core import signing
from lastgood.core.model.judges import Calibration
from lastgood.core.model.manifest import Manifest, Release, digest
from lastgood.judge.grader import PROMPT_VERSION

from .upstream import Upstream

TOKENS_IN, TOKENS_OUT = 100, 20


@dataclass
class Question:
    instructions: str
    data: dict
    """Each fenced text, by its name."""
    schema: dict

    @classmethod
    def of(cls, body):
        system, user = (message["content"] for message in body["messages"])
        mark = re.search(r"<NAME-(\w+)>", system)[1]
        parts = re.findall(rf"<([^<>\n]+)-{mark}>\n(.*?)\n</\1-{mark}>", user, re.DOTALL)
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
        return cls(system, dict(parts), schema)


def completion(text, finish_reason="stop", **message):
    choice = {"message": {"role": "assistant", "content": text} | message}
    usage = {"prompt_tokens": TOKENS_IN, "completion_tokens": TOKENS_OUT}
    return web.json_response(
        {"model": "mock", "choices": [choice | {"finish_reason": finish_reason}], "usage": usage}
    )


def truncated(text='{"reason": "It sta'):
    return completion(text, "length")


def refusal():
    return completion(None, refusal="I cannot help with that.")


def rate_limited(retry_after=0.01):
    return web.Response(status=429, headers={"Retry-After": str(retry_after)})


def graded(grade):
    return {"reason": "As the rubric says.", "grade": str(grade)}


def prefers(score):
    """A pairwise judge that likes the answer with the higher score."""

    def reply(question):
        a, b = score(question.data["A"]), score(question.data["B"])
        return {"reason": "By the criteria.", "better": "A" if a > b else "B" if b > a else "tie"}

    return reply


def in_turn(*replies):
    """The last is given from then on."""
    left = list(replies)
    return lambda question: left.pop(0) if len(left) > 1 else left[0]


class MockModel(Upstream):
    """`reply` turns a Question into a dict (sent as JSON), the model's text, or a response."""

    def __init__(self, reply):
        super().__init__(self._complete)
        self.reply = reply

    @property
    def questions(self):
        return [Question.of(call.json) for call in self.calls]

    def manifest(self, name="judge-1", service="guard", **fields):
        return {
            "kind": "manifest",
            "service": service,
            "release": name,
            "upstream": self.url,
            "request": {"set": {"model": "mock"}},
        } | fields

    def release(self, name="judge-1", service="guard", **fields):
        return Release(manifest=Manifest.model_validate(self.manifest(name, service, **fields)))

    async def _complete(self, call):
        if call.request.path != "/v1/chat/completions":
            return web.Response(status=404)
        reply = self.reply(Question.of(call.json))
        if inspect.isawaitable(reply):
            reply = await reply
        if isinstance(reply, dict) and not isinstance(reply, web.StreamResponse):
            reply = json.dumps(reply)
        return completion(reply) if isinstance(reply, str) else reply


def calibration(name, spec, model, *, key=None, at=None, kappa=0.9, **measures):
    """Made-up measures that meet the default bar, for tests of what a trusted judge may do."""
    good = {
        "labels": 100,
        "rarest": 50,
        "judge": {"n": 100, "share": (1 + kappa) / 2, "kappa": kappa},
        "on_grades": None,
        "people": None,
        "confusion": {},
        "malformed": {"count": 0, "of": 100},
        "critical_false_passes": {"count": 0, "of": 10},
        "order_flips": {"count": 0, "of": 100},
        "repeated": {"count": 100, "of": 100},
        "length_bias": 0.0,
    }
    made = Calibration(
        service=model.manifest.service,
        judge=name,
        at=at or datetime.now(UTC),
        actor="test",
        pins={
            "grading": spec.grading_digest,
            "model": digest(model),
            "prompt": PROMPT_VERSION,
            "labels": "0" * 64,
        },
        measures=good | measures,
        spent=0,
    )
    return signing.signed(made, [key]) if key else made
