"""`hdrtv.Converter`, as a user's program calls it."""

import itertools
import multiprocessing
import os
import sys

import av
import colour
import cv2
import numpy as np
import pytest

import hdrtv
from harness.contract import subtitled
from harness.pictures import CODE, direct_pq, lamp_picture, nits
from hdrtv.models.runtime import SmallNetwork
from tests.conftest import RELEASED, ROOM_HDR, ROOM_SDR
from tests.tools import read_frames

CODES = np.uint8(255 * lamp_picture()[60:141, 340:463] + 0.5)


@pytest.fixture(scope="module")
def converter():
    with hdrtv.Converter() as converter:
        yield converter


@pytest.mark.parametrize(
    "rgb",
    [CODES, CODES * np.uint16(257), (CODES * np.uint16(257)).astype(">u2"), CODES / 255, np.float32(CODES / 255)],
    ids=lambda rgb: rgb.dtype.str,
)
def test_every_type_gives_the_direct_mapping_of_colour_science(rgb):
    pq = hdrtv.Converter(model="direct").convert(rgb)
    assert (pq.dtype, pq.shape) == (np.float32, CODES.shape)
    assert np.abs(pq - direct_pq(CODES / 255)).max() < CODE


def test_an_array_gives_what_its_png_does(converter, tmp_path):
    cv2.imwrite(str(tmp_path / "in.png"), bgr := CODES[..., ::-1].copy())
    hdrtv.convert(tmp_path / "in.png", tmp_path / "out.png")
    bgr.flags.writeable = False
    found = converter.convert(bgr[..., ::-1])  # A read-only view with a negative stride.
    np.testing.assert_array_equal(np.rint(65535 * found), cv2.imread(str(tmp_path / "out.png"), -1)[..., ::-1])


def test_a_stream_of_pyav_frames_gives_the_files_picture_and_light_levels(converter, tmp_path):
    result = hdrtv.convert(ROOM_SDR, tmp_path / "out.y4m")
    with av.open(str(ROOM_SDR)) as container:
        sources = list(container.decode(video=0))
    frames = list(converter.stream(sources))
    assert [frame.pts for frame in frames] == [frame.pts for frame in sources]
    for frame, (luma, _, _) in zip(frames, read_frames(tmp_path / "out.y4m"), strict=True):
        ours = 64 + 876 * frame.rgb @ (0.2627, 0.678, 0.0593)
        # The file's rounding. It also lowers luma at the few places where subsampling would overshoot.
        assert (luma - ours).max() < 0.52 and (ours - luma > 0.52).mean() < 1e-3
    assert max(frame.peak_nits for frame in frames) == pytest.approx(result.max_cll, abs=1)
    assert max(frame.average_nits for frame in frames) == pytest.approx(result.max_fall, abs=1)
    assert frames[9].average_nits == pytest.approx(nits(frames[9].rgb).max(-1).mean(), rel=2e-3)


def test_a_stream_remembers_the_frames_before(converter, monkeypatch):
    picture, letters = subtitled(lamp_picture(), outlined=True)
    frames = converter.stream([picture] * 16)
    assert all(nits(next(frames).rgb)[letters].max() < 300 for _ in range(15))
    monkeypatch.setattr(SmallNetwork, "__call__", lambda self, planes: np.full_like(planes[:1, ::2, ::2], -9))
    assert nits(next(frames).rgb)[letters].max() < 300 < 600 < nits(converter.convert(picture))[letters].max()


def test_the_grade_changes_from_frame_to_frame(converter):
    grades = [None, {"strength": 0}, {"white": 100, "peak": 600}, {}, {"look": RELEASED / "room.look"}, None]
    for frame, grade in zip(converter.stream([CODES] * 6, grades.__getitem__), grades, strict=True):
        np.testing.assert_allclose(frame.rgb, hdrtv.Converter(**grade or {}).convert(CODES), atol=0.05 * CODE)
    np.testing.assert_array_equal(converter.convert(CODES, strength=0), hdrtv.Converter(model="direct").convert(CODES))


def test_streams_are_lazy_and_may_be_interleaved_and_change_size(converter):
    small, large = (converter.stream(itertools.cycle([CODES[:side], CODES[:side, :side]])) for side in (20, 40))
    shapes = [next(stream).rgb.shape[:2] for stream in (small, large, small, large)]
    assert shapes == [(20, 123), (40, 123), (20, 20), (40, 40)]


def test_tags_and_options_say_what_the_samples_mean():
    converter = hdrtv.Converter(model="direct", transfer="hlg")
    white = av.VideoFrame.from_ndarray(np.full((8, 8, 4), 255, np.uint8), "rgba")
    [frame] = converter.stream([white])
    assert (frame.rgb == pytest.approx(0.75, abs=0.001), frame.peak_nits) == (True, pytest.approx(203, abs=0.5))
    assert [notice.kind for notice in converter.notices] == ["assumed"]
    srgb = hdrtv.Converter(model="direct", source_transfer="srgb").convert(np.full((2, 2, 3), 0.25))
    np.testing.assert_allclose(nits(srgb), 203 * colour.models.eotf_sRGB(0.25), rtol=0.005)
    with av.open(str(ROOM_HDR)) as container, pytest.raises(hdrtv.InputError, match="already HDR"):
        converter.convert(next(container.decode(video=0)))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda converter: converter.convert(CODES[..., 0]), r"\(H, W, 3\).*\(81, 123\)"),
        (lambda converter: converter.convert(CODES[:0]), r"\(H, W, 3\)"),
        (lambda converter: converter.convert("in.png"), "not str"),
        (lambda converter: converter.convert(CODES.astype(int)), "not int64"),
        (lambda converter: converter.convert(CODES.astype(float)), "from 0 to 1, not from .* to 255"),
        (lambda converter: converter.convert(CODES * np.nan), "from 0 to 1"),
        (lambda converter: converter.convert(CODES, strenght=1), "unknown option 'strenght'"),
        (lambda converter: converter.convert(CODES, model="direct"), "model cannot change"),
        (lambda converter: converter.stream(5), "iterable"),
        (lambda converter: next(converter.stream([CODES], lambda number: 0.5)), "must be a dict"),
        (lambda converter: next(converter.stream([CODES], lambda number: {"white": 2000})), "cannot be above"),
        (lambda converter: hdrtv.Converter(crf=18), "unknown option 'crf'"),
    ],
)
def test_a_wrong_argument_is_named(converter, call, words):
    with pytest.raises(hdrtv.SettingError, match=words):
        call(converter)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize(
    ("options", "outcome"), [({}, 0), ({"model": "kunet"}, 0), ({"engine": "torch", "device": "cpu"}, 5)]
)
def test_a_converter_works_in_a_forked_child_or_says_why_not(options, outcome):
    rgb, converter = np.random.default_rng(0).integers(0, 256, (144, 64, 3), np.uint8), hdrtv.Converter(**options)
    expected = converter.convert(rgb)

    def again():
        try:
            with converter:
                sys.exit(not np.array_equal(converter.convert(rgb), expected))
        except hdrtv.EngineError:
            sys.exit(5)

    child = multiprocessing.get_context("fork").Process(target=again)
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == outcome
