import pytest
from lastgood.gateway import router
from lastgood.ops import register, rollout

from ..support import documents
from ..support.documents import canary
from ..support.provider import ROUTES, Provider


class Chat:
    """A service on the three LLM APIs, whose gateway holds the provider's key."""

    CLIENT_KEY, SECRET = "a-client-key", "the-providers-key"

    def __init__(self, system):
        self.system, self.url = system, f"{system.urls['gateway']}/guard"

    async def roll_out(self, candidate=None, baseline=None, manifest=None, both=None, **policy):
        system = self.system
        self.baseline = await system.upstream(baseline or Provider())
        self.candidate = await system.upstream(candidate or Provider())
        shared = {"credential": "LLM", "verdict": None} | (both or {})
        usual = {"routes": ROUTES, "unit": None, "verdicts": None, "stages": canary(100)}
        origins = {"credentials": {"LLM": [self.baseline.url, self.candidate.url]}}
        await system.apply(
            policies=[documents.policy(**usual | origins | policy)],
            releases=[
                documents.release("v1", self.baseline.url, **shared),
                documents.release("v2", self.candidate.url, **shared | (manifest or {})),
            ],
        )
        await register.adopt(system.ops, "guard", "v1")
        await rollout.start(system.ops, "guard", "v2")
        await system.in_step()

    async def say(
        self, text="hi", path="/v1/chat/completions", key=CLIENT_KEY, headers=None, **fields
    ):
        turns = {
            "input" if "responses" in path else "messages": [{"role": "user", "content": text}]
        }
        headers = {"Authorization": f"Bearer {key}"} | (headers or {})
        body = {"model": "m"} | turns | fields
        async with self.system.http.post(self.url + path, json=body, headers=headers) as answer:
            await answer.read()
        return answer


@pytest.fixture
def chat(system, monkeypatch):
    # The official clients import much on first use, and that stalls the gateway's loop too.
    monkeypatch.setattr(router, "LEASE", 600)
    monkeypatch.setenv("LASTGOOD_SECRET_LLM", Chat.SECRET)
    monkeypatch.setenv("LASTGOOD_CLIENT_KEYS", f"another,{Chat.CLIENT_KEY}")
    return Chat(system)
