"""The rollout's pages, in a browser."""

import re

from lastgood.ops import kill, review, rollout, tokens
from playwright.async_api import expect

from ...support.browser import MARKUP, browsing, button, fits_a_phone
from ...support.documents import HOUR, canary
from ...support.upstream import honest

SLICES = {"team": {"from": "body:$.team", "values": [MARKUP, "b"]}}


def bodies(n):
    return {"hostile": n % 3 == 0, "team": MARKUP if n % 2 else "b", "prompt": MARKUP}


async def test_an_operator_signs_in_watches_a_rollout_advance_steers_it_and_kills_it(
    system, console
):
    stages = [
        {"shadow": 100, "for": 0},
        {"canary": 25, "for": 0},
        {"canary": 50, "for": HOUR, "approval": True},
    ]
    limits = dict.fromkeys(("weakening", "downgrade", "overblocking", "errors"), 0.3)
    await system.start("gateway", "shadow", "canary", "rollback")
    await system.service(stages=stages, slices=SLICES, checks=limits)
    await system.roll_out("v2")

    async with browsing(console) as page:
        await page.get_by_role("link", name="guard").click()
        stage = page.locator("[aria-current=step]")
        await expect(stage).to_contain_text("shadow 100%")
        async with system.traffic(bodies):
            await expect(button(page, "Approve")).to_be_visible()
        await expect(stage).to_contain_text("canary 25%")
        await expect(page.locator(".grid")).to_contain_text(f"team={MARKUP}")
        # With no history there are two points, since a lone one is drawn as a dash.
        three_points = re.compile(r"\S+ \S+ \S+")
        await expect(page.locator(".line").first).to_have_attribute("points", three_points)

        for name in ("Approve", "Pause", "Resume"):
            async with page.expect_navigation():
                await button(page, name).click()
        await expect(stage).to_contain_text("canary 50%")

        assert await fits_a_phone(page)
        await page.keyboard.press("End")
        await expect(button(page, "Kill v2")).to_be_in_viewport()
        await button(page, "Kill v2").press("Enter")
        await page.keyboard.type(MARKUP)
        await page.keyboard.press("Enter")

        await expect(page.locator("#news")).to_contain_text(f"v2 killed by web console: {MARKUP}")
        await expect(page.locator(".tiles")).to_contain_text(
            re.compile(r"Time to restore\s*[\d.]+ ms")
        )
        await page.get_by_role("link", name="Audit trail").click()
        await expect(page.locator(".trail")).to_contain_text(MARKUP)
        assert await page.locator("main img").count() == 0
    assert await system.who_serves(5) == {"v1": 5}
    assert {"approve", "pause", "resume", "kill"} < set(await system.actions())


async def test_after_a_breach_the_page_is_the_incident_report_and_a_flip_takes_one_key(
    system, console
):
    await system.start("gateway", "shadow", "canary")
    await system.service(stages=canary(50), slices=SLICES)
    await system.roll_out(
        "v2", lambda call: "allow" if call.json["team"] == MARKUP else honest(call)
    )
    async with system.traffic(bodies):
        await system.ended()

    async with browsing(console, path="/services/guard") as page:
        await expect(page.locator("#breaches")).to_contain_text("weakening")
        await expect(page.locator(".grid tbody tr").nth(1)).to_contain_text(MARKUP)
        await expect(page.locator(".matrix .milder")).to_have_count(1)
        await expect(button(page, "Kill")).to_be_disabled()

        await page.get_by_role("link", name="Review", exact=True).click()
        await expect(page.locator("#request")).to_contain_text(f"prompt: {MARKUP}")
        await page.wait_for_load_state()  # Its script gives the keys their meaning.
        blocker = "a" if "block" in await page.locator("#a h2").inner_text() else "b"
        await page.keyboard.press("3")
        async with page.expect_navigation():
            await page.keyboard.press(blocker)
        await button(page, "Add rows").click()
        await expect(page.get_by_role("status")).to_contain_text("added 1 development row to guard")

    [row] = await review.as_rows(system.ops, "guard")
    assert (row.references, row.severity) == (("enforcing",), "high")


async def test_a_page_that_has_lost_its_connection_says_so(system, console):
    await system.service()
    secret = (await tokens.create(system.ops, "wall", "viewer")).secret

    async with browsing(console, secret) as page:
        banner = page.locator("#stale")
        await expect(page.locator("#pulse")).to_be_visible()
        await page.context.set_offline(True)
        await expect(banner).to_contain_text("Not live")
        await expect(page.locator("#pulse")).to_be_hidden()
        await page.context.set_offline(False)
        await expect(banner).to_be_hidden()

        await tokens.revoke(system.ops, "wall")
        await expect(page.get_by_label("Token")).to_be_visible()


async def test_keys_meant_for_a_candidate_do_not_kill_the_stable_release(system, console):
    await system.service(stages=canary(5), drill=False)
    await system.roll_out("v2")
    await rollout.approve(system.ops, "guard", early=True)
    await system.roll_out("v3")

    async with browsing(console, path="/services/guard") as page:
        await button(page, "Abort").click()
        await button(page, "Abort it").click()
        await expect(page.get_by_role("status")).to_contain_text("aborted")
        await rollout.start(system.ops, "guard", "v3")
        await expect(button(page, "Kill v3")).to_be_visible()
        await expect(page.get_by_role("status")).to_have_count(0)
        await kill.kill(system.ops, "guard", "v3", "someone was quicker")

        await button(page, "Kill v2").press("Enter")
        await page.keyboard.press("Enter")
        await expect(page.get_by_label("I mean v2")).to_be_focused()
        assert (await system.status()).stable == "v2"

        await page.keyboard.press("Space")
        await button(page, "Kill it now").click()
        await expect(page.get_by_role("status")).to_contain_text("v2 killed; v1 is stable")
