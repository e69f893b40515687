"""How quickly the review page answers at 1080p, in Chromium: python -m benchmarks.review."""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
from playwright.sync_api import Browser, Page

from benchmarks.speed import HDRTV, describe_machine, excerpt, full_hd_clip
from harness.browser import browser, open_page, wait_for

IDLE = "state.frame && !pending"
MOVES = 15


def seconds_to_show(page: Page, selector: str, across: float) -> float:
    """From a click to the painting of its frame."""
    box = page.locator(selector).bounding_box()
    assert box
    started = time.perf_counter()
    page.mouse.click(box["x"] + across * box["width"], box["y"] + box["height"] / 2)
    page.evaluate("Promise.resolve(followFrame()).then(() => new Promise(requestAnimationFrame))")
    return time.perf_counter() - started


def measure(chromium: Browser, source: Path) -> None:
    started = time.perf_counter()
    with subprocess.Popen([HDRTV, "review", source], stdout=subprocess.PIPE, text=True, cwd=source.parent) as server:
        assert server.stdout
        page = open_page(chromium, server.stdout.readline().strip(), [])
        wait_for(page, IDLE)
        print(f"{source.stem} frames: the first shows {time.perf_counter() - started:.2f} s after the command")
        page.click("#target-programme")
        wait_for(page, "state.scan.frames > 0")
        times = [seconds_to_show(page, "[name=midtones]", (move * 0.37) % 0.8 + 0.1) for move in range(MOVES)]
        print(f"  a control: {1000 * statistics.median(times):.0f} ms, at worst {1000 * max(times):.0f}")
        page.keyboard.press("Delete")
        process = psutil.Process(server.pid)
        memory = 0
        while not page.evaluate("state.scan.done"):
            memory = max(memory, process.memory_info().rss)
            time.sleep(0.2)
        print(f"  memory {memory / 1e6:.0f} MB; a jump {1000 * seconds_to_show(page, '#chart', 0.7):.0f} ms")
        server.terminate()


def main() -> None:
    describe_machine()
    with tempfile.TemporaryDirectory() as folder:
        clip = full_hd_clip(Path(folder))
        for frames in (300, 2000):
            with browser() as chromium:
                measure(chromium, excerpt(clip, frames))


if __name__ == "__main__":
    main()
