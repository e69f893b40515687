"""The review page's server: its frames, its guards, and how it saves."""

import http.client
import json
import tomllib
from contextlib import closing
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest

import hdrtv
from harness.browser import browser, open_page, wait_for
from hdrtv.shots.trims.saving import trims_text
from tests.clips import make_clip
from tests.conftest import need
from tests.shots.serving import served


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return make_clip(tmp_path_factory.mktemp("clip") / "clip.mov", "-preset", "ultrafast", seconds=5, size="256x144")


def ask(address, path, body=None, query=None, **headers):
    address = urlsplit(address)
    with closing(http.client.HTTPConnection(address.netloc)) as connection:
        target = f"{path}?{address.query if query is None else query}"
        headers["Content-Type"] = "application/json"
        connection.request("POST" if body else "GET", target, body and json.dumps(body), headers)
        response = connection.getresponse()
        return response.status, response.read()


def test_an_hdr_display_gets_the_pq_picture(clip, tmp_path):
    need("chromium")
    with served(clip, trims=tmp_path / "a.toml") as address, browser("--force-color-profile=hdr10") as chromium:
        page = open_page(chromium, address, [])
        wait_for(page, "!$('right-side').lastChild.hidden && $('right-side').lastChild.naturalWidth === 256")
        assert page.text_content("#display") == "Real PQ, on an HDR display"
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
        for path, body in [("/", None), ("/show.js", None), ("/api/scan", None), ("/api/save", saving)]:
            wrong = [{"query": ""}, {"query": "token=%C3%A9"}, {"Host": f"site.invalid:{urlsplit(address).port}"}]
            for each in [*wrong, {"Origin": "http://site.invalid"}, {"Origin": "null"}]:
                assert ask(address, path, body, **each)[0] == 403
        assert ask(address, "/")[0] == 200 and ask(address, "/page.html")[0] == ask(address, "/../app.py")[0] == 404
        status, answer = ask(address, "/api/frame", {"at": 0, "trims": [{"look": str(clip)}]})
        assert ask(address, "/api/draft", saving | {"name": "../elsewhere", "unsaved": True})[0] == 400
        assert ask(address, "/api/draft", saving | {"name": "0123abcd", "replaces": ""})[0] == 400
        assert status == 422 and b"cannot bring in" in answer
    assert not list(tmp_path.iterdir())


def test_saving_loses_neither_comments_nor_a_change_from_outside(clip, tmp_path):
    (path := tmp_path / "a.toml").write_text(typed := "# The client's notes\n[[trims]]\nstrength = 0.5\n")
    with served(clip, trims=path) as address:
        revision = json.loads(ask(address, "/api/programme")[1])["saved"]["revision"]
        assert ask(address, "/api/save", {"trims": [{"strength": 7}], "revision": revision})[0] == 422
        assert ask(address, "/api/save", {"trims": [{"strength": 0}], "revision": revision})[0] == 200
        status, answer = ask(address, "/api/save", {"trims": [], "revision": revision})
    assert status == 409 and json.loads(answer)["theirs"]["trims"] == [{"strength": 0}]
    assert path.read_text() == typed.replace("0.5", "0") and list(tmp_path.iterdir()) == [path]


BLOCKS = """# Episode 1
version = 1

# The window.
[[trims]]
start = 00:01:00
Lut-Range = "FULL"  # As it was typed.
white = 150.0

# The door.
[[trims]]
start = 90
white = 100
"""
WINDOW, DOOR = {"start": "00:01:00", "lut_range": "full", "white": 150}, {"start": 90, "white": 100}
INLINE = "trims = [\n  {start = 5, white = 150},  # One.\n  # Two.\n  {start = 90, white = 100},\n]\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("old", "trims", "expected"),
    [
        (BLOCKS, [WINDOW, DOOR], BLOCKS),
        (
            BLOCKS,
            [WINDOW | {"note": "a"}, DOOR | {"start": 91}],
            BLOCKS.replace("150.0", '150.0\nnote = "a"').replace("90", "91"),
        ),
        (BLOCKS, [DOOR], BLOCKS[: BLOCKS.index("[[")].replace("\n\n", "\n") + BLOCKS[BLOCKS.index("\n# The door") :]),
        (BLOCKS, [{"peak": 900}, WINDOW, DOOR], BLOCKS.replace("= 1\n", "= 1\n\n[[trims]]\npeak = 900\n")),
        (INLINE, [{"start": 5, "white": 120}, DOOR], INLINE.replace("150", "120")),
    ],
)
def test_saving_changes_only_what_was_changed(old, trims, expected, line_end):
    assert trims_text(trims, old.replace("\n", line_end)) == expected.replace("\n", line_end)


@pytest.mark.parametrize("old", [INLINE, "[[trims]]\nnote = '''\n[[trims]]\n'''", "[[trims]]\nstart = 90\nwhite = 100"])
@pytest.mark.parametrize("trims", [[], [DOOR], [DOOR, {"note": 'a\n"b"\x7f'}, DOOR, {"protect": [[0, 0, 0.5, 1]]}]])
def test_any_trims_can_be_saved_over_any_file(old, trims):
    assert (found := tomllib.loads(trims_text(trims, old))) and found.get("trims", []) == trims
