"""What the analysis remembers: key frames, steady regions, and a light budget that neither pumps nor overshoots."""

from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np
import pytest

import hdrtv
from harness.contract import subtitled
from harness.pictures import baked_for, lamp_picture, nits, real_picture, rgb_batch
from hdrtv.analysis.analyser import RegionAnalyser
from hdrtv.analysis.grading import Graded
from hdrtv.analysis.measures import Needs
from hdrtv.analysis.regions import verdict_of
from hdrtv.shots.trims.saving import trims_text
from tests.clips import QUICK
from tests.conftest import ROOM_SDR
from tests.tools import ffmpeg, read_frames

SMALL = real_picture()[::4, ::4]


def analysed(pictures, find=None, rate=25):
    """With `find` in place of the network."""
    find = find or (lambda planes: 0 * planes[0] - 9)
    analyser = RegionAnalyser(partial(verdict_of, lambda planes: find(planes)[None]), Needs())
    for number, picture in enumerate(pictures):
        batch = rgb_batch(picture)
        batch = replace(batch, frames=(replace(batch.frames[0], pts=number),), time_base=Fraction(1, rate))
        yield analyser(batch, [Graded(baked_for("kunet-fast", batch.format.color), None)], map)[0]


def averages(pictures):
    return np.array([frame.average_nits for frame in hdrtv.Converter(graphics="off").stream(pictures)])


@pytest.mark.parametrize("rate", [25, 60])
def test_the_network_runs_five_times_a_second_and_whenever_a_subtitle_comes_or_goes(rate):
    plain, calls = lamp_picture(), []
    pictures = [plain] * 22 + [subtitled(plain, outlined=True)[0]] * (rate - 23) + [plain]

    def find(planes):
        calls.append(len(done))
        return 0 * planes[0]

    done = []
    done.extend(analysed(pictures, find, rate))
    assert calls == sorted([*range(0, rate, rate // 5), 22, rate - 1])


@pytest.mark.parametrize(("ground", "ink"), [(0.2, 1), (0.2, 0.85), (0.9, 1), (1, 1)])
def test_a_subtitle_is_held_from_its_first_frame_between_beats(ground, ink):
    cloud = np.exp(-(((np.arange(360)[:, None, None] - 315) / 75) ** 4))
    picture = np.maximum(0.3 * real_picture(), ground * cloud)
    titled, letters = subtitled(picture / ink, outlined=ground == 1)
    frames = list(hdrtv.Converter().stream([picture] * 7 + [(titled * ink).clip(0, 1)] * 9))
    first, settled = (np.median(nits(frames[number].rgb)[letters]) for number in (7, 15))
    assert first == pytest.approx(settled, rel=0.1)


def test_one_key_frames_mistake_leaves_no_trace():
    said = iter([-9, -9, -9, 9, -9])
    found = list(analysed([lamp_picture()] * 25, lambda planes: 0 * planes[0] + next(said)))
    assert next(said, None) is None and max(each.graphics.max() for each in found) == 0


def test_a_logo_that_holds_still_through_a_cut_is_kept_when_the_network_misses_it():
    pictures = [0.7 * SMALL] * 16 + [0.7 * SMALL[::-1]]
    for picture in (pictures[0], pictures[-1]):
        picture[20:28, 40:80] = 1
    pictures[-1][60:80, 20:60:2] = 1  # Something new, so that it is a key frame.
    said = iter([9, 9, 9, 9, -9])
    *_, last = analysed(pictures, lambda planes: 0 * planes[0] + next(said))
    assert next(said, None) is None and last.graphics[5:7, 10:20].min() > 0.95


def tilt(shares):
    """A view that has these shares of bright sky."""
    tall = np.concatenate([np.full_like(SMALL, 0.97), 0.8 * SMALL])
    tall[:, :8] = 0.1  # A tree.
    return [tall[round((1 - share) * len(SMALL)) :][: len(SMALL)] for share in shares]


def test_the_budget_moves_slowly_in_a_shot_settles_and_follows_a_cut_at_once():
    [alone] = (each.held_back for each in analysed(tilt([0.6])))
    moved = np.array(
        [each.held_back for each in analysed(tilt([0.1] * 60 + list(np.linspace(0.1, 0.6, 12)) + [0.6] * 66))]
    )
    assert alone > 0.35 and moved[72] < 0.6 * alone and np.abs(np.diff(moved)).max() < 0.06
    assert moved[-1] == pytest.approx(alone, abs=1e-4)
    assert [each.held_back for each in analysed(tilt([0] * 30 + [0.6]))][-1] == pytest.approx(alone, abs=1e-4)


def test_a_frame_with_dark_parts_gets_more_room_and_no_frame_glares_on_the_way_to_a_white_wall():
    half = np.where(np.arange(90)[:, None, None] < 40, 1, 0.1 * SMALL)
    assert 240 < averages([half])[0] < 203 * 1.45
    walls = [np.where(np.arange(160)[:, None] < edge, 1, 0.5 * SMALL) for edge in [0] * 50 + list(range(0, 164, 4))]
    light = averages(walls)
    assert light.max() < 203 * 1.55 and light[-1] == pytest.approx(203, rel=0.005)


@pytest.mark.parametrize("frames", [8, 25, 100])
@pytest.mark.parametrize("gain", [1, 1.3, 1.7])
@pytest.mark.parametrize("end", [0, 1], ids=["black", "white"])
def test_a_fade_of_a_moving_picture_does_not_overshoot(frames, gain, end):
    shares = [0] * 30 + list(np.linspace(0, 1, frames)) + [1] * 5
    shares = shares + shares[::-1] + [0] * 30
    pictures = [np.roll(gain * SMALL, number, 1).clip(0, 1) for number in range(len(shares))]
    light = averages([picture + share * (end - picture) for picture, share in zip(pictures, shares, strict=True)])
    for way in (light[: frames + 35], light[frames + 35 :][::-1]):
        rising = way if end else way[::-1]
        assert (rising / np.maximum.accumulate(rising)).min() > 0.97  # The gauntlet's limit.


@pytest.fixture(scope="module")
def long_shot(tmp_path_factory):
    """Nine seconds of one shot, which tilts to a bright sky and back under rolling credits."""
    view = "loop=-1:1,eq=brightness=0.1,pad=480:540:0:270:0xf4f4f4,crop=240:136:120:'210+110*cos(t*1.3)'"
    rolling = "drawtext=text='Camera Sound':fontcolor=white:borderw=2:fontsize=22:x=20:y=h-mod(2*n\\,h)"
    source = tmp_path_factory.mktemp("long") / "in.mp4"
    ffmpeg("-i", ROOM_SDR, "-an", "-vf", f"{view},{rolling}", "-frames:v", "225", "-g", "7", source)
    whole = hdrtv.convert(
        source, source.with_name("whole.mkv"), chunk_seconds=0, report=source.with_name("r.json"), **QUICK
    )
    assert whole.report.summary["graphics_share"] > 0.02 and hdrtv.find_shots(source)[0].held_back > 0.3
    return source, read_frames(whole.output)


@pytest.mark.parametrize("first", [33, 171, 208])
def test_an_excerpt_has_the_frames_that_the_whole_has(long_shot, tmp_path, first):
    source, whole = long_shot
    hdrtv.convert(source, tmp_path / "part.y4m", start=first / 25, duration=0.4)
    np.testing.assert_equal(read_frames(tmp_path / "part.y4m"), whole[first : first + 10])


def test_chunks_that_workers_make_apart_have_the_frames_that_the_whole_has(long_shot, tmp_path):
    source, whole = long_shot
    [file] = hdrtv.run_batch(source, tmp_path, workers=2, chunk_seconds=1.7, **QUICK).files
    np.testing.assert_equal(read_frames(file.output), whole)


def test_a_trim_leaves_no_trace_in_the_budget_of_later_frames(long_shot, tmp_path):
    source, whole = long_shot
    trim = {"start": 1, "end": 3, "white": 120, "graphics": "off", "protect": [0, 0, 1, 0.5]}
    (trims := tmp_path / "trims.toml").write_text(trims_text([trim]))
    hdrtv.convert(source, tmp_path / "out.y4m", trims=trims, duration=4)
    np.testing.assert_equal(read_frames(tmp_path / "out.y4m")[75:], whole[75:100])
