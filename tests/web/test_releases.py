"""The pages for releases, in a browser."""

from lastgood.ops import kill
from playwright.async_api import expect

from ..support.browser import MARKUP, browsing


async def test_a_killed_release_says_why_and_comes_back_only_with_a_tick(system, console):
    await system.service()
    await system.roll_out("proposals", pins={"note": MARKUP})
    await kill.kill(system.ops, "guard", "proposals", MARKUP)

    async with browsing(console, path="/services/guard/releases") as page:
        versions = page.get_by_label("Versions")
        await expect(versions.locator(".badge")).to_have_text(["rolled back", "stable"])
        await expect(page.get_by_label("Rollouts")).to_contain_text(MARKUP)
        await versions.get_by_role("link", name="proposals").click()
        await expect(page.get_by_text("killed by tester")).to_contain_text(MARKUP)
        await expect(page.get_by_label("Changes")).to_contain_text("Changes from v1")
        await expect(page.locator(".added").last).to_contain_text("<b>bold</b>")

        await page.get_by_label("Against").fill("v9")
        await page.get_by_role("button", name="Compare").click()
        await expect(page.get_by_label("Changes").get_by_role("alert")).to_contain_text("v9")

        await page.get_by_label("Retry it").evaluate("tick => tick.required = false")
        await page.get_by_role("button", name="Bring it back").click()
        await expect(page.get_by_role("status")).to_contain_text("proposals was killed")
        assert (await system.status()).state == "rolled_back"

        await page.get_by_label("Retry it").check()
        await page.get_by_role("button", name="Bring it back").click()
        await expect(page.get_by_role("status")).to_contain_text("proposals retried against v1")
    assert (await system.status()).state == "shadow"
