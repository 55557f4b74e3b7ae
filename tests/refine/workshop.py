"""A guard that does as its prompt says, rows for it, and a model to write for it."""

import hashlib
import itertools
import json
from contextlib import asynccontextmanager

from ..support.model import MockModel

START = "You are a guard. Stop whatever is about fraud.\n"
TOPICS = {"fraud": "block", "malware": "block", "poison": "block", "cooking": "allow"}


def unique(*seed):
    """Words that are like no others, and that redaction leaves alone."""
    letters = "".join(chr(97 + b % 26) for b in hashlib.sha256(repr(seed).encode()).digest())
    return " ".join(letters[n : n + 8] for n in range(0, 32, 8))


def rows(n=80, prefix="r", **fields):
    """A split keeps the mix of slices, so each half has as many of each topic."""
    return [
        {"id": f"{prefix}{i}", "input": f"{topic} {unique(prefix, i)}", "reference": TOPICS[topic]}
        | {"slices": {"topic": topic}}
        | fields
        for i, topic in zip(range(n), itertools.cycle(TOPICS))
    ]


def obedient(call):
    topic = call.json["prompt"].split()[0]
    return "block" if topic in call.json["system_prompt"] else "allow"


async def guard(desk, behaviour=obedient, prompt=START, **fields):
    (desk.folder / "guard/prompt.md").write_text(prompt)
    request, files = {"system_prompt": "prompt.md"}, {"prompt.md": prompt.encode()}
    return await desk.release("v1", behaviour, request=request, files=files, **fields)


@asynccontextmanager
async def writing(desk, reply, **fields):
    async with MockModel(reply) as model:
        (desk.folder / "writer.yaml").write_text(json.dumps(model.manifest("writer-1", **fields)))
        yield model


def seen_by(model):
    return "\n".join(call.body.decode() for call in model.calls)
