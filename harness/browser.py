"""Debian's Chromium, headless, through Playwright. It can reach no host but this one."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, Page, sync_playwright

_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_PATIENCE_MILLISECONDS = 60_000


@contextmanager
def browser(*flags: str) -> Iterator[Browser]:
    """With flags of its own, it is the whole browser, and gets none of Playwright's about colour.

    Otherwise it is the headless shell if that is installed, which opens a page in a fraction of the time.
    """
    shell = None if flags else shutil.which("chromium-headless-shell")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shell or shutil.which("chromium"),
            args=[*_FLAGS, *flags],
            ignore_default_args=["--force-color-profile=srgb"] if flags else [],
        )


def open_page(chromium: Browser, address: str, errors: list[str], size: tuple[int, int] = (1280, 720)) -> Page:
    """The page's exceptions and console errors are added to `errors`."""
    page = chromium.new_page(viewport={"width": size[0], "height": size[1]})
    page.set_default_timeout(_PATIENCE_MILLISECONDS)
    page.on("pageerror", lambda error: errors.append(str(error.stack)))
    page.on("console", lambda message: errors.append(message.text) if message.type == "error" else None)
    page.goto(address)
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")  # It has painted.
    return page


def wait_for(page: Page, condition: str) -> None:
    """Playwright's own waiting evaluates text in the page, which the page's security policy forbids."""
    waiting = f"""async () => {{
        const deadline = performance.now() + {_PATIENCE_MILLISECONDS};
        while (!({condition}) && performance.now() < deadline) await new Promise((done) => setTimeout(done, 5));
        return Boolean({condition});
    }}"""
    if not page.evaluate(waiting):
        raise TimeoutError(condition)
