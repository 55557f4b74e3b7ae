"""Finding a proposal."""

import re


async def test_the_command_that_an_unknown_proposal_points_to_works(desk):
    refused = await desk.lastgood("refine", "--proposal=nothing")

    [command] = re.findall(r"`lastgood (.+)`", refused.err)

    assert (await desk.lastgood(*command.split())).code == 0
