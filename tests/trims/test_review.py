"""`hdrtv review`, used through Chromium as a colourist would use it."""

import http.client
import json
import shlex
import signal
import threading
import tomllib
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import cv2
import numpy as np
import psutil
import pytest

import hdrtv
from harness.browser import browser
from hdrtv.review.serve import serving
from tests.clips import CUT_EVERY, QUICK, QUICK_FLAGS, make_clip, start
from tests.conftest import need
from tests.tools import read_frames, run_hdrtv

HOSTILE = "<img src=x onerror=alert(1)> $(touch y) 'z'.mov"
IDLE = "frame && !document.body.dataset.busy"


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    path = tmp_path_factory.mktemp("clip") / HOSTILE
    return make_clip(path, "-preset", "ultrafast", "-timecode", "10:00:00:00", seconds=5, size="256x144")


@contextmanager
def served(source, **options):
    with serving(source, **options) as server:
        threading.Thread(target=server.run).start()
        try:
            yield urlsplit(server.address)
        finally:
            server.stop()


def ask(address, path, body=None, query=None, **headers):
    with closing(http.client.HTTPConnection(address.netloc)) as connection:
        target = f"{path}?{address.query if query is None else query}"
        headers["Content-Type"] = "application/json"
        connection.request("POST" if body else "GET", target, body and json.dumps(body), headers)
        response = connection.getresponse()
        return response.status, response.read()


def test_a_trim_made_on_the_page_is_in_the_output(clip, tmp_path):
    need("chromium")
    with start("review", clip, cwd=tmp_path) as server, browser() as page:
        try:
            page.open(address := server.stdout.readline().strip())
            listening = [each for each in psutil.Process(server.pid).net_connections() if each.status == "LISTEN"]
            assert [each.laddr.ip for each in listening] == ["127.0.0.1"]
            page.wait_for(f"scan.done && {IDLE}")
            assert page.text("#name") == HOSTILE and page.text("#display") == "Tone-mapped for this screen"
            assert page.value("document.documentElement.scrollHeight <= innerHeight")

            page.click("#shots li:nth-child(2) button")
            for key, timecode in [
                ("ArrowLeft", "02:02"),
                ("ArrowRight", "02:03"),
                ("ArrowDown", "04:06"),
                ("ArrowUp", "02:03"),
            ]:
                page.wait_for(IDLE)
                page.press(key)
                page.wait_for(f"$('time').value === '10:00:{timecode}'")
            page.click("[name=midtones]", 0.75)
            page.click("[name=saturation]", 0.1)
            page.press("z", control=True)
            page.drag("#stage", (0.1, 0.2), (0.4, 0.6))
            for view in "2341":
                page.press(view)
                page.wait_for(IDLE)
            page.mouse("Moved", "#stage", 0.7, 0.5)
            assert page.text("#pointer").endswith(" nits")
            page.click("#save")
            page.wait_for("$('status').textContent.includes('Saved in')")

            page.open(address)
            page.wait_for(f"{IDLE} && $('trims').children.length === 1")
            page.click("#trims button")
            page.wait_for(f"{IDLE} && $('rectangles').children.length === 1")
            command = shlex.split(page.text("#command"))
            assert not page.errors
            assert all(url.startswith((address.split("?")[0], "blob:", "data:")) for url in page.requests)
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 0

    [trim] = tomllib.loads(next(tmp_path.glob("*.trims.toml")).read_text())["trims"]
    assert trim.pop("protect") == [pytest.approx([0.1, 0.2, 0.3, 0.4], abs=0.01)]
    assert trim == {"start": "10:00:02:03", "end": "10:00:04:06", "midtones": pytest.approx(1, abs=0.2)}
    assert run_hdrtv(*command[1:], *QUICK_FLAGS, cwd=tmp_path).returncode == 0
    hdrtv.convert(clip, tmp_path / "plain.mkv", **QUICK)
    pairs = zip(read_frames(tmp_path / command[3]), read_frames(tmp_path / "plain.mkv"), strict=True)
    brighter = [number for number, (one, other) in enumerate(pairs) if (one[0] - other[0]).max() > 1]
    assert brighter == list(range(CUT_EVERY, 2 * CUT_EVERY))


def test_an_hdr_display_gets_the_pq_picture(clip, tmp_path):
    need("chromium")
    with served(clip, trims=tmp_path / "a.toml") as address, browser("--force-color-profile=hdr10") as page:
        page.open(address.geturl())
        page.wait_for(f"{IDLE} && !$('hdr').hidden && $('hdr').naturalWidth === 256")
        assert page.text("#display") == "Real PQ, on an HDR display"
        assert b"cICP\x09\x10\x00\x01" in ask(address, "/api/frame", {"at": 0, "trims": [], "hdr": True})[1]


def test_a_frame_is_the_one_that_is_written_however_it_is_reached(clip, tmp_path):
    trims, path = [{"start": 1, "end": 3, "midtones": 0.5, "protect": [[0, 0, 0.5, 0.5]]}], tmp_path / "a.toml"
    with served(clip, trims=path) as address:
        assert ask(address, "/api/save", {"trims": trims, "revision": ""})[0] == 200
        shown = {n: ask(address, "/api/frame", {"at": n / 25, "trims": trims})[1] for n in (70, 74, 75, 30, 0)}
    hdrtv.convert(clip, tmp_path / "%d.png", trims=path, duration=3.1)
    for number, body in shown.items():
        written = cv2.imread(str(tmp_path / f"{number + 1}.png"), cv2.IMREAD_UNCHANGED)[..., ::-1]
        np.testing.assert_array_equal(np.frombuffer(body, "<u2").reshape(4, 144, 256)[:3], written.transpose(2, 0, 1))


def test_only_its_own_page_is_served(clip, tmp_path):
    with served(clip, trims=tmp_path / "a.toml") as address:
        saving = {"trims": [{"midtones": 1}], "revision": ""}
        for path, body in [("/", None), ("/page.js", None), ("/api/scan", None), ("/api/save", saving)]:
            wrong = [{"query": ""}, {"query": "token=%C3%A9"}, {"Host": f"site.invalid:{address.port}"}]
            for each in [*wrong, {"Origin": "http://site.invalid"}, {"Origin": "null"}]:
                assert ask(address, path, body, **each)[0] == 403
        assert ask(address, "/")[0] == 200 and ask(address, "/page.html")[0] == ask(address, "/../app.py")[0] == 404
        status, answer = ask(address, "/api/frame", {"at": 0, "trims": [{"look": str(clip)}]})
        assert status == 422 and b"cannot bring in" in answer
    assert not list(tmp_path.iterdir())


def test_saving_loses_neither_comments_nor_a_change_from_outside(clip, tmp_path):
    (path := tmp_path / "a.toml").write_text(typed := "# The client's notes\n[[trims]]\nstrength = 0.5\n")
    with served(clip, trims=path) as address:
        revision = json.loads(ask(address, "/api/programme")[1])["revision"]
        assert ask(address, "/api/save", {"trims": [{"strength": 7}], "revision": revision})[0] == 422
        assert ask(address, "/api/save", {"trims": [{"strength": 0}], "revision": revision})[0] == 200
        status, answer = ask(address, "/api/save", {"trims": [], "revision": revision})
    assert status == 422 and b"changed outside this page" in answer
    assert tomllib.loads(path.read_text())["trims"] == [{"strength": 0}]
    assert (tmp_path / "a.toml.1.bak").read_text() == typed
