"""The system's own browsers, kept off the network."""

import shutil
from contextlib import contextmanager

from tests.support.collector import eventually, free_port

WIDTH, HEIGHT = 1440, 900
_OFFLINE = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"


def _program(name):
    found = shutil.which(name)
    assert found, f"{name} is not on PATH"
    return found


@contextmanager
def chromium():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        options = [*_OFFLINE.split(), "--disable-sync"]
        yield playwright.chromium.launch(executable_path=_program("chromium"), args=options)


def expect(locator):
    from playwright.sync_api import expect

    return expect(locator)


class Tab:
    """The little that both engines' drivers can do. In a script, `$` finds an element by a selector."""

    def __init__(self, goto, evaluate):
        self._goto, self._evaluate = goto, evaluate

    def goto(self, address):
        self._goto("about:blank")
        self._goto(address)

    def run(self, expression):
        return self._evaluate(f"(($) => {expression})((selector) => document.querySelector(selector))")

    def wait_until(self, expression):
        return eventually(lambda: self.run(expression))

    def wait_for_text(self, selector, text):
        eventually(lambda: text in (self.run(f"$({selector!r})?.textContent") or ""))


@contextmanager
def chromium_tab(_folder):
    with chromium() as browser:
        page = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT})
        yield Tab(page.goto, page.evaluate)


@contextmanager
def firefox_tab(folder):
    """Through Marionette, which is built into Firefox. Playwright needs a newer Firefox than Debian's."""
    from marionette_driver.marionette import Marionette

    offline = {"network.dns.disabled": True, "network.proxy.type": 0}
    place = {"port": free_port(), "workspace": str(folder), "gecko_log": str(folder / "firefox.log")}
    firefox = Marionette(bin=_program("firefox-esr"), headless=True, prefs=offline, **place)
    try:
        firefox.start_session()
        firefox.set_window_rect(width=WIDTH, height=HEIGHT)
        yield Tab(firefox.navigate, lambda script: firefox.execute_script(f"return {script}", sandbox=None))
    finally:
        firefox.cleanup()
