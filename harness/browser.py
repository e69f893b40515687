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
    """With flags of its own, it gets none of Playwright's about colour."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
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
    for _ in range(_PATIENCE_MILLISECONDS // 10):
        if page.evaluate(f"Boolean({condition})"):
            return
        page.wait_for_timeout(10)
    raise TimeoutError(condition)
