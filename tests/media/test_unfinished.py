"""Recordings that state no length, and that break off or go on."""

import av
import pytest

import hdrtv
from hdrtv.media.read.decode import scout
from hdrtv.media.read.source import probe
from hdrtv.options import Reading
from tests.clips import QUICK, make_clip
from tests.tools import frame_times
from tests.workers import work_in_this_process

X264, X265 = ["-c:v", "libx264"], ["-c:v", "libx265", "-x265-params", "log-level=0"]


@pytest.mark.parametrize(
    ("name", "coding"),
    [
        *((name, coding) for name in ("in.ts", "in.nut") for coding in (X264, X265)),
        ("in.h264", [*X264, "-preset", "ultrafast"]),
        ("in.hevc", X265),
        ("in.mkv", [*X265, "-live", 1]),
        ("in.ogv", []),
        ("in.dv", ["-s", "720x576"]),
    ],
)
def test_a_recording_that_breaks_off_inside_a_frame_is_damaged(tmp_path, name, coding):
    path = make_clip(
        tmp_path / name, "-an", "-g", 8, *coding, seconds=0.8, size="192x128", filters="noise=alls=50:allf=t"
    )
    assert len(list(scout(probe(path, Reading())))) == 20
    with av.open(str(path)) as container:
        middles = [each.pos + each.size // 2 for each in container.demux() if each.size > 800 and each.pos]
    whole = path.read_bytes()
    for at in middles[2::2]:
        path.write_bytes(whole[: at - at % 188 * (name == "in.ts")])
        with pytest.raises(hdrtv.InputError, match=r"cut short|damaged"):
            list(scout(probe(path, Reading())))
    assert len(middles) > 4


def statuses(folder):
    result = hdrtv.run_batch(folder / "in", folder / "out", workers=1, model="direct", **QUICK)
    return [(each.status, each.frames) for each in result.files]


def test_a_source_that_has_only_grown_is_converted_again(tmp_path, monkeypatch):
    work_in_this_process(monkeypatch)
    (tmp_path / "in").mkdir()
    source = make_clip(tmp_path / "in" / "show.ts", "-an", *X264, "-g", 10, "-bf", 0, seconds=1.2)
    with av.open(str(source)) as container:
        starts, whole = [each.pos for each in container.demux() if each.size], source.read_bytes()
    source.write_bytes(whole[: starts[10]])
    assert statuses(tmp_path) == [("converted", 10)]
    source.write_bytes(whole[: starts[20]])
    assert statuses(tmp_path) == [("converted", 20)]
    make_clip(source, "-an", *X264, seconds=2, filters="hflip")
    assert statuses(tmp_path) == [("failed", None)] and len(frame_times(tmp_path / "out" / "show.mkv")) == 20


def test_a_recorder_may_rewrite_its_matroska_header_when_it_stops(tmp_path, monkeypatch):
    work_in_this_process(monkeypatch)
    (tmp_path / "in").mkdir()
    source = make_clip(tmp_path / "in" / "show.mkv", "-an", "-c:v", "ffv1", "-live", 1, "-g", 5, seconds=1.2)
    whole = source.read_bytes()
    source.write_bytes(whole[: whole.rindex(bytes.fromhex("1f43b675"))])
    [(_, early)] = statuses(tmp_path)
    unknown = whole.index(bytes.fromhex("01ffffffffffffff"))
    source.write_bytes(whole[:unknown] + (1 << 56 | len(whole) - unknown - 8).to_bytes(8) + whole[unknown + 8 :])
    assert statuses(tmp_path) == [("converted", 30)] and early < 30
