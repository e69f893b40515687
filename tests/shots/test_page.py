"""The review page, used through Chromium as a colourist would use it."""

import random
import shlex
import signal
import tomllib
from contextlib import ExitStack

import numpy as np
import psutil
import pytest

import hdrtv
from harness.browser import browser, open_page, wait_for
from tests.clips import CUT_EVERY, QUICK, QUICK_FLAGS, make_clip, start
from tests.conftest import need
from tests.shots.serving import served
from tests.tools import call_hdrtv, read_frames, run_hdrtv

HOSTILE = "<img src=x onerror=alert(1)> $(touch y) 'z'.mov"
IDLE = "state.frame && !pending"
MEASURED = f"{IDLE} && state.scan.done && !scanRequests"
FIRST, SECOND = {"start": "10:00:00:00", "end": "10:00:02:03"}, {"start": "10:00:02:03", "end": "10:00:04:06"}


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    path = tmp_path_factory.mktemp("clip") / HOSTILE
    return make_clip(path, "-preset", "ultrafast", "-timecode", "10:00:00:00", seconds=5, size="128x72")


@pytest.fixture(scope="module")
def chromium():
    need("chromium")
    with browser() as opened:
        yield opened


class Desk:
    """A page, its server and its trims file."""

    def __init__(self, chromium, clip, path):
        self.chromium, self.clip, self.path, self.errors, self.server = chromium, clip, path, [], ExitStack()

    def start(self, text=None, **options):
        if text:
            self.path.write_text(text)
        self.address = self.server.enter_context(served(self.clip, trims=self.path, **options))
        return self.open()

    def open(self):
        self.page = open_page(self.chromium, self.address, self.errors)
        wait_for(self.page, MEASURED)
        return self.page

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        wait_for(self.page, IDLE)

    def slide(self, name, share):
        slider = self.page.locator(f"[name={name}]")
        slider.click(position={"x": share * slider.bounding_box()["width"], "y": 8})

    def move_to(self, across, down):
        box = self.page.locator("#stage").bounding_box()
        self.page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])

    def drag(self, start, end):
        self.move_to(*start)
        self.page.mouse.down()
        self.move_to(*end)
        self.page.mouse.up()

    def text(self, selector):
        wait_for(self.page, IDLE)
        return self.page.locator(selector).text_content()

    def saved(self):
        self.press("Control+s")
        assert "Saved in" in self.text("#status")
        return tomllib.loads(self.path.read_text()).get("trims", [])


@pytest.fixture
def desk(chromium, clip, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("hdrtv.review.scan._QUIET_SECONDS", 0)
    own = Desk(chromium, clip, tmp_path / "a.toml")
    with own.server:
        yield own
        for context in chromium.contexts:
            context.close()
    assert not [each for each in own.errors if not each.startswith("Failed to load resource")]


def test_a_trim_made_on_the_page_is_in_the_output(desk, clip, tmp_path):
    with start("review", clip, cwd=tmp_path) as server:
        try:
            desk.address, requests = server.stdout.readline().strip(), []
            page = desk.open()
            page.on("request", lambda request: requests.append(request.url))
            listening = [each for each in psutil.Process(server.pid).net_connections() if each.status == "LISTEN"]
            assert [each.laddr.ip for each in listening] == ["127.0.0.1"]
            assert desk.text("#name") == HOSTILE and desk.text("#display") == "Tone-mapped for this screen"
            page.click("#shots li:nth-child(2) button")
            for key, timecode in [("Left", "02:02"), ("Right", "02:03"), ("Down", "04:06"), ("Up", "02:03")]:
                wait_for(page, IDLE)
                desk.press(f"Arrow{key}")
                assert page.input_value("#time") == f"10:00:{timecode}"
            desk.slide("midtones", 0.75)
            desk.slide("saturation", 0.1)
            desk.press("Control+z")
            desk.drag((0.1, 0.2), (0.4, 0.6))
            desk.press(*"2341", "Control+s")
            command = shlex.split(desk.text("#command"))
            assert not desk.errors and all(url.startswith((desk.address.split("?")[0], "blob:")) for url in requests)
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 0
    [path] = tmp_path.iterdir()
    [trim] = tomllib.loads(path.read_text())["trims"]
    assert trim.pop("protect") == [pytest.approx([0.1, 0.2, 0.3, 0.4], abs=0.01)]
    assert trim == SECOND | {"midtones": pytest.approx(1, abs=0.2)}
    assert call_hdrtv(*command[1:], *QUICK_FLAGS).returncode == 0
    hdrtv.convert(clip, tmp_path / "plain.mkv", **QUICK)
    pairs = zip(read_frames(command[3]), read_frames(tmp_path / "plain.mkv"), strict=True)
    brighter = [number for number, (one, other) in enumerate(pairs) if (one[0] - other[0]).max() > 1]
    assert brighter == list(range(CUT_EVERY, 2 * CUT_EVERY))


def test_text_is_saved_from_inside_its_field(desk):
    page = desk.start()
    page.locator("[name=note]").press_sequentially("1 cool window, pls")
    assert desk.saved() == [FIRST | {"note": "1 cool window, pls"}]
    page.locator("[name=ramp]").press_sequentially("0.5 1")
    assert desk.saved()[0]["ramp"] == [0.5, 1]
    page.fill("[name=end]", "10:00:01:20")
    assert desk.saved()[0]["end"] == "10:00:01:20"
    page.fill("[name=ramp]", "9")
    desk.press("Control+s")
    assert desk.text("#status") == "Not saved. The ramp is longer than the trim."


def test_a_slider_changes_the_shot_that_was_just_clicked(desk):
    page, held = desk.start(), []
    page.route("**/api/frame*", lambda route: held.append(route))  # Its frame has not come yet.
    page.click("#shots li:nth-child(2) button")
    desk.slide("highlights", 0.2)
    page.unroute("**/api/frame*")
    assert held and [each["start"] for each in desk.saved()] == [SECOND["start"]]


SEVERAL = "[[trims]]\nwhite = 150\n" + "".join(f"[[trims]]\nstart = 0\nend = 2.12\nmidtones = {n}\n" for n in (1, -1))


def test_the_trim_that_is_shown_is_the_one_that_is_removed(desk):
    page = desk.start(SEVERAL)
    page.click("#trims li:nth-child(2) button")
    assert page.input_value("[name=midtones]") == "1"
    page.click("#remove")
    assert [each.get("midtones") for each in desk.saved()] == [None, -1]


def test_a_slider_that_a_later_trim_overrules_says_so(desk):
    desk.start(SEVERAL).click("#target-programme")
    desk.slide("midtones", 0.9)
    assert desk.text("#remark") == "Here trim 3 overrules midtones."


def test_unsaved_work_outlives_the_tab_and_the_server(desk):
    page = desk.start()
    page.fill("[name=note]", "keep me")
    wait_for(page, IDLE)
    desk.server.close()
    page.fill("[name=note]", "keep me too")
    assert "Download the trims" in desk.text("#status")
    with page.expect_download() as download:
        page.click("#download")
    assert tomllib.loads(download.value.path().read_text())["trims"] == [FIRST | {"note": "keep me too"}]
    page.close()
    desk.start()
    assert "restored" in desk.text("#status") and desk.saved() == [FIRST | {"note": "keep me"}]
    assert list(desk.path.parent.iterdir()) == [desk.path]


@pytest.mark.parametrize(
    ("choice", "notes"), [("both", ["theirs", "mine"]), ("mine", ["mine"]), ("theirs", ["theirs"])]
)
def test_a_change_from_an_editor_offers_both_versions(desk, choice, notes):
    page = desk.start("version = 1\n")
    page.fill("[name=note]", "mine")
    desk.path.write_text("# Typed in an editor.\n[[trims]]\nnote = 'theirs'\n")
    if choice == "both":  # The conflict is found as well by a page that opens later.
        wait_for(page, IDLE)
        page = desk.open()
    else:
        desk.press("Control+s")
    assert "mine" in desk.text("#only-mine") and "theirs" in desk.text("#only-theirs")
    page.click(f"#keep-{choice}")
    assert [each["note"] for each in desk.saved()] == notes and "# Typed in an editor." in desk.path.read_text()
    desk.press("Escape", "Control+z")
    assert [each["note"] for each in desk.saved()] == ["theirs" if choice == "mine" else "mine"]


def test_saving_twice_at_once_saves(desk):
    desk.start().fill("[name=note]", "twice")
    desk.page.evaluate("$('save').click(), $('save').click(), $('save').click()")
    assert "Saved in" in desk.text("#status") and desk.page.locator("#conflict").is_hidden()


def test_a_drag_moves_the_wipe_whose_sides_can_be_chosen(desk):
    page = desk.start("[[trims]]\nwhite = 50\n")
    desk.press("2")
    desk.drag((0.5, 0.5), (0.8, 0.7))
    assert page.input_value("#wipe") == "80" and desk.saved() == [{"white": 50}]
    peaks = []
    for side in ("untrimmed", "trimmed", "look:youtube"):
        page.select_option("#left", side)
        wait_for(page, IDLE)
        peaks.append(page.evaluate("state.frame.left.peak"))
    assert peaks[0] > 2 * peaks[1] and len(set(peaks)) == 3


def test_keys_after_choosing_a_look_leave_the_look(desk):
    page = desk.start()
    page.focus("[name=look]")
    page.select_option("[name=look]", "youtube")
    desk.press("3", "ArrowRight")
    assert page.input_value("#time") == "10:00:00:01" and page.locator("#key").is_visible()
    desk.press("ArrowDown")
    assert desk.saved() == [FIRST | {"look": "youtube"}]


def test_a_hand_written_trim_is_edited_in_place(desk):
    typed = "# Notes from the client\n\n[[Trims]]  # The window\nStart = 0.4\nend = '0:03'\n"
    typed += "Midtones = 1  # Too dark\nprotect = [8, 8, 16, 16]\n"
    page = desk.start(typed)
    page.click("#trims button")
    desk.press("e", "ArrowLeft")
    desk.press("Control+s")
    assert desk.path.read_text() == typed.replace("= 1 ", "= 0.95 ") and page.locator("#rectangles div").count() == 1


def test_the_nits_under_a_resting_pointer_follow(desk):
    desk.start()
    desk.move_to(0.6, 0.2)
    readings = [desk.text("#pointer")]
    for keys in (["ArrowDown"], ["e", *["Tab"] * 4, "Home"]):
        desk.press(*keys)
        readings.append(desk.text("#pointer"))
    assert len(set(readings)) == 3 and all(each.endswith(" nits") for each in readings)


@pytest.mark.parametrize("time", ["10:00:05:00", "11:00:00:00", "99"])
def test_a_time_past_the_end_says_where_the_end_is(desk, time):
    desk.start().fill("#time", time)
    desk.press("Enter")
    assert (
        desk.text("#status") == "The programme ends at 10:00:05:00."
        and desk.page.input_value("#time") == FIRST["start"]
    )


def test_the_command_converts_before_saving_and_again(desk, tmp_path):
    (tmp_path / f"{desk.clip.stem}_hdr10.mov").write_text("An earlier delivery.")
    desk.start(codec="prores")
    plain = shlex.split(desk.text("#command"))
    desk.slide("white", 0.02)
    trimmed, peaks = shlex.split(desk.text("#command")), []
    for command in (plain, trimmed):
        assert run_hdrtv(*command[1:], "--duration", 0.04, cwd="/").returncode == 0
        peaks.append(read_frames(command[3])[0][0].max())
    assert peaks[1] < peaks[0] - 50 and not desk.path.exists() and plain[3].endswith("_hdr10_2.mov")


@pytest.mark.parametrize("view", "23")
def test_all_is_visible_in_a_small_window(desk, view):
    desk.start(SEVERAL)
    desk.press(view)
    cut_off = """[...document.querySelectorAll("nav, nav > *, aside, #controls, #command, #remark")].filter((each) => {
        const own = each.getBoundingClientRect(), parent = each.parentNode.getBoundingClientRect();
        const spills = each.scrollWidth > each.clientWidth + 1 || each.scrollHeight > each.clientHeight + 1;
        const [right, bottom] = [Math.min(parent.right, innerWidth), Math.min(parent.bottom, innerHeight)];
        return (each.clientWidth && spills) || own.right > right + 1 || own.bottom > bottom + 1;
    }).map((each) => each.id || each.tagName)"""
    assert desk.page.evaluate(cut_off) == []


def test_the_chart_of_hlg_has_nits_as_that_of_pq_does(desk):
    charts = [desk.start(transfer=transfer).evaluate("state.scan.chart.average_nits") for transfer in ("hlg", "pq")]
    np.testing.assert_allclose(*charts, rtol=0.1)
    assert len(charts[0]) == 125


def test_the_chart_and_the_brightest_mark_follow_the_trims(desk):
    page = desk.start()
    brightest = "state.scan.shots.findIndex((shot) => shot.marks.includes('brightest'))"
    index, before = page.evaluate(brightest), np.array(page.evaluate("state.scan.chart.peak_nits"))
    page.click(f"#shots li:nth-child({index + 1}) button")
    desk.slide("white", 0.02)
    wait_for(page, MEASURED)
    dimmer = np.flatnonzero(page.evaluate("state.scan.chart.peak_nits") < before * 0.8)
    assert page.evaluate(brightest) != index and set(dimmer // CUT_EVERY) == {index} and len(dimmer) in (CUT_EVERY, 19)


def test_marks_copying_and_the_loop_work_by_keyboard(desk):
    page = desk.start()
    for key in ("ArrowRight", "i", "ArrowDown", "ArrowRight", "o", "e", "ArrowRight", "Escape", "c", "ArrowDown", "v"):
        desk.press(key)
    ranged, last = {"start": "10:00:00:01", "end": "10:00:02:05"}, {"start": "10:00:04:06", "end": "10:00:05:00"}
    assert desk.saved() == [ranged | {"midtones": 0.05}, last | {"midtones": 0.05}]
    page.keyboard.press("Space")
    wait_for(page, "state.loop.began && state.loop.frames.length === 19")
    for label in ("10:00:04:2", "10:00:04:0", "10:00:04:2"):
        wait_for(page, f"$('time').value.startsWith('{label}')")
    desk.press("Space", "j", "Delete")
    assert desk.saved() == [last | {"midtones": 0.05}]


@pytest.mark.parametrize("seed", [1, 2])
def test_after_random_work_the_file_is_what_the_page_showed(desk, seed):
    rng, typed = random.Random(seed), "# Keep me.\n" + SEVERAL
    desk.start(typed)

    def shown():
        wait_for(desk.page, IDLE)
        return desk.page.locator("#trims button:first-child").all_text_contents()

    def reload():
        before = shown()
        desk.page.reload()
        wait_for(desk.page, MEASURED)
        assert shown() == before

    def save():
        before, values = shown(), desk.page.evaluate("valuesOf(state.trims)")
        assert desk.saved() == values and len(values) == len(before) and "# Keep me." in desk.path.read_text()

    def type_a_note():
        desk.page.locator("[name=note]").press_sequentially(rng.choice(['a "b"', "\\ é", "#"]))
        desk.page.keyboard.press("Escape")

    keys = [*"spiojkcv", "Delete", "ArrowDown", "ArrowUp", "ArrowRight", "Control+z", "Control+z", "Control+Shift+z"]
    actions = [
        *[lambda: desk.slide(rng.choice(["midtones", "highlights", "saturation"]), rng.uniform(0.1, 0.9))] * 4,
        *[lambda: desk.page.keyboard.press(rng.choice(keys))] * 10,
        lambda: desk.drag((rng.random() / 2, rng.random() / 2), (0.9, 0.9)),
        *(type_a_note, save, save, reload),
    ]
    for _ in range(70):
        rng.choice(actions)()
    save()
    reload()
    assert list(desk.path.parent.iterdir()) == [desk.path]
