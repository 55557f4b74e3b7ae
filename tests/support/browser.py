"""Headless Chromium, signed in to a real console."""

from contextlib import asynccontextmanager

from playwright.async_api import async_playwright, expect

from .processes import program
from .system import TOKEN

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'
DESKTOP, PHONE = {"width": 1280, "height": 900}, {"width": 390, "height": 844}

expect.set_options(timeout=30_000)


@asynccontextmanager
async def browsing(console, token=TOKEN, path="/", **options):
    """Fails if a page throws, breaks its security policy, or asks another host for anything."""
    faults = []
    async with async_playwright() as playwright:
        flags = [
            "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ]
        browser = await playwright.chromium.launch(executable_path=program("chromium"), args=flags)
        page = await browser.new_page(base_url=console, **{"viewport": DESKTOP} | options)
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda sent: sent.url.startswith(console) or faults.append(sent.url))
        try:
            await page.goto(path)
            await page.get_by_label("Token").fill(token)
            await page.get_by_role("button", name="Sign in").click()
            yield page
        finally:
            await browser.close()
    assert not faults
