"""A headless Chromium, driven over its debugging pipe with real mouse and key events. It opens no port."""

import base64
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync "
    "--disable-component-update --no-proxy-server --remote-debugging-pipe"
)
_NO_NAMES = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
_CONTROL, _PATIENCE_SECONDS = 2, 60


class Page:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self._process, self._unread, self._sent, self._session = process, b"", 0, dict[str, str]()
        self.errors: list[Any] = []
        self.requests: list[str] = []
        target = self.send("Target.createTarget", url="about:blank")["targetId"]
        self._session = self.send("Target.attachToTarget", targetId=target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.send(f"{domain}.enable")

    def send(self, method: str, **params: Any) -> Any:
        assert self._process.stdin and self._process.stdout
        self._sent += 1
        message = {"id": self._sent, "method": method, "params": params} | self._session
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        while True:
            while b"\0" not in self._unread:
                if not (more := self._process.stdout.read(1 << 16)):
                    raise RuntimeError("Chromium has stopped")
                self._unread += more
            text, self._unread = self._unread.split(b"\0", 1)
            if (answer := json.loads(text)).get("id") == self._sent:
                return answer["result"]
            match answer.get("method"), answer.get("params"):
                case ("Runtime.exceptionThrown", error) | ("Log.entryAdded", {"entry": {"level": "error"} as error}):
                    self.errors.append(error)
                case "Network.requestWillBeSent", {"request": {"url": url}}:
                    self.requests.append(url)

    def value(self, script: str) -> Any:
        """Of an expression, or None if it throws."""
        answer = self.send("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        return None if "exceptionDetails" in answer else answer["result"].get("value")

    def wait_for(self, script: str) -> Any:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not (found := self.value(script)):
            if time.monotonic() > deadline:
                raise TimeoutError(f"{script} never held; the page says {self.value('document.body.innerText')!r}")
            time.sleep(0.005)
        return found

    def open(self, address: str, width: int = 1366, height: int = 650) -> None:
        """By default, in the room that a small laptop leaves for a page."""
        self.send("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self.value("window.isOld = true")
        self.send("Page.navigate", url=address)
        self.wait_for("!window.isOld && document.readyState === 'complete'")

    def text(self, selector: str) -> str:
        return str(self.value(f"(each => each.value ?? each.textContent)(document.querySelector({selector!r}))"))

    def mouse(self, kind: str, selector: str, across: float = 0.5, down: float = 0.5) -> None:
        """`kind` is Pressed, Moved or Released. The place is in shares of the element."""
        box = self.value(f"document.querySelector({selector!r}).getBoundingClientRect().toJSON()")
        x, y = box["x"] + across * box["width"], box["y"] + down * box["height"]
        self.send("Input.dispatchMouseEvent", type=f"mouse{kind}", x=x, y=y, button="left", clickCount=1)

    def click(self, selector: str, across: float = 0.5, down: float = 0.5) -> None:
        self.drag(selector, (across, down), (across, down))

    def drag(self, selector: str, start: tuple[float, float], end: tuple[float, float]) -> None:
        self.value(f"document.querySelector({selector!r}).scrollIntoView({{block: 'nearest', inline: 'nearest'}})")
        for kind, place in (("Pressed", start), *[("Moved", end)] * (start != end), ("Released", end)):
            self.mouse(kind, selector, *place)

    def press(self, key: str, control: bool = False) -> None:
        self.send("Input.dispatchKeyEvent", type="keyDown", key=key, modifiers=_CONTROL * control)

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.send("Page.captureScreenshot")["data"]))


@contextmanager
def browser(*flags: str) -> Iterator[Page]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        own = [*_FLAGS.split(), _NO_NAMES, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
        # Chromium reads commands from descriptor 3, and answers on 4.
        command = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *own, *flags]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
            try:
                yield Page(process)
            finally:
                process.terminate()
