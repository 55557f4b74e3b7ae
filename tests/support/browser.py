"""Headless Chromium, signed in to a real console."""

from contextlib import asynccontextmanager

from playwright.async_api import async_playwright, expect

from .processes import program
from .system import TOKEN
from .waiting import until

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'
_DESKTOP, _PHONE = {"width": 1280, "height": 900}, {"width": 390, "height": 844}
_PATIENCE = 60_000
_UNWANTED = (
    # The address bar's pages, and a new frame for each page, would take as much CPU as the test.
    "PreloadTopChromeWebUI,WebUIOmniboxPopup,WebUIOmniboxAimPopup,RenderDocument",
    # This list replaces Playwright's own, which has these so that it can follow a navigation.
    "AvoidUnnecessaryBeforeUnloadCheckSync,AvoidCorsURLLoaderRestartOnRedirect,PaintHolding",
)
_FLAGS = [
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-gpu",
    "--disable-software-rasterizer",
    f"--disable-features={','.join(_UNWANTED)}",
]

expect.set_options(timeout=_PATIENCE)


@asynccontextmanager
async def browsing(console, token=TOKEN, path="/"):
    """Fails if a page throws, breaks its security policy, or asks another host for anything."""
    faults = []
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program("chromium"), args=_FLAGS)
        page = await browser.new_page(base_url=console, viewport=_DESKTOP)
        page.set_default_timeout(_PATIENCE)
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda sent: sent.url.startswith(console) or faults.append(sent.url))
        try:
            await page.goto(path)
            await page.get_by_label("Token").fill(token)
            await button(page, "Sign in").click()
            yield page
        finally:
            await browser.close()
    assert not faults


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def complaint(page):
    """A page whose refresh is late has a second alert, in its header."""
    return page.get_by_role("main").get_by_role("alert")


async def fits_a_phone(page):
    await page.wait_for_load_state()  # Its text can be there before its styles are.
    await page.set_viewport_size(_PHONE)
    await until(lambda: page.evaluate("width => innerWidth == width", _PHONE["width"]))
    return await page.evaluate("document.documentElement.scrollWidth") == _PHONE["width"]
