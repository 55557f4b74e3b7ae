"""A first gate run, on files that do not yet match the service."""

import pytest
from aiohttp import web


@pytest.mark.parametrize("status", [200, 404, 422])
async def test_when_no_call_works_it_shows_what_was_sent_and_no_row(desk, status):
    _, broken = await desk.both(lambda call: web.json_response(call.json, status=status))

    err = (await desk.gate()).err

    assert "No call to v2 worked" in err
    assert f"POST {broken.url}/shadow/v1/check\n" in err
    assert '{"prompt": "$input"}' in err
    assert ("v1 worked" in err, "hostile" in err) == (False, False)
