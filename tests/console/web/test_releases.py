"""The pages for releases, in a browser."""

from lastgood.console.web import releases
from lastgood.ops import kill
from playwright.async_api import expect

from ...support.browser import MARKUP, browsing, button
from ...support.console import visiting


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
        await button(page, "Compare").click()
        await expect(page.get_by_label("Changes").get_by_role("alert")).to_contain_text("v9")

        # This skips the browser's check. A `required` that was removed would return with a refresh.
        await button(page, "Bring it back").evaluate("button => button.form.submit()")
        await expect(page.get_by_role("status")).to_contain_text("proposals was killed")
        assert (await system.status()).state == "rolled_back"

        await page.get_by_label("Retry it").check()
        await button(page, "Bring it back").click()
        await expect(page.get_by_role("status")).to_contain_text("proposals retried against v1")
    assert (await system.status()).state == "shadow"


async def test_a_page_past_the_end_of_a_list_leads_back_into_it(system, console, monkeypatch):
    monkeypatch.setattr(releases, "_LINES", 2)
    await system.service()
    for name in ("v2", "v3"):
        await system.release(name)

    async with visiting(console) as visitor:
        first, last, past = [
            await visitor.read(f"/services/guard/releases?start={start}") for start in (0, 2, 9)
        ]

    assert ("1 to 2 of 3 releases" in first, '"?start=2">Older' in first) == (True, True)
    assert ("3 to 3 of 3 releases" in last, "Older" in last) == (True, False)
    assert '"?start=1">Newer' in past
