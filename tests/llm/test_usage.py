"""Token usage, as each API reports it."""

import pytest
from lastgood.core.model.events import Answer
from lastgood.core.protocols.apis import api_for, read

from ..support import documents
from ..support.provider import Provider


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v1/responses", "/v1/messages"])
async def test_tokens_are_read_from_plain_and_streamed_answers(idle_system, path, stream):
    provider = await idle_system.upstream(Provider(tokens_out=42))

    async with idle_system.http.post(provider.url + path, json={"stream": stream}) as response:
        answer = Answer(200, 0.1, await response.read(), response.content_type)

    assert read(api_for(documents.policy(), path), answer).tokens == (9, 42)
