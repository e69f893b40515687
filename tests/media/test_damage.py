import re
import socket
import threading
from fractions import Fraction

import av
import numpy as np
import pytest

import hdrtv
from hdrtv.conversion import chunked
from hdrtv.media.read.decode import scout
from hdrtv.media.read.reader import Reader
from hdrtv.media.read.source import probe, probe_source
from hdrtv.options import Reading
from tests.conftest import ROOM_SDR
from tests.tools import ffmpeg, flash_and_beep, frame_times

FRAMES = 50
RECIPES = {
    "in.mp4": ["-c:v", "libx264", "-c:a", "aac", "-movflags", "+faststart"],
    "fragments.mp4": ["-c:v", "libx264", "-c:a", "aac", "-movflags", "+frag_keyframe+empty_moov"],
    "in.mkv": ["-c:v", "libx264", "-c:a", "flac", "-cluster_time_limit", "300"],
    "in.ts": ["-c:v", "libx264", "-c:a", "aac"],
    "in.avi": ["-c:v", "mpeg4", "-c:a", "pcm_s16le"],
    "in.mov": ["-c:v", "prores_ks", "-c:a", "pcm_s16le", "-movflags", "+faststart"],
    "in.mxf": ["-c:v", "mpeg2video", "-c:a", "pcm_s16le"],
    "in.y4m": ["-an"],
}


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    picture = "testsrc2=s=96x64:d=2,drawbox=c=white:t=fill:enable='between(t,1.599,1.699)'"
    sound = "aevalsrc='0.5*sin(2000*PI*t)*between(t,1.6,1.7)':s=48000:d=2"
    for name, options in RECIPES.items():
        ffmpeg("-f", "lavfi", "-i", picture, "-f", "lavfi", "-i", sound, "-g", "10", *options, folder / name)
    return folder


@pytest.mark.parametrize("name", RECIPES)
def test_a_cut_anywhere_is_refused_before_any_work(sources, convert, tmp_path, name):
    whole = (sources / name).read_bytes()
    assert convert(sources / name)[1].frames == FRAMES
    for share in (0.31, 0.62, 0.93):
        (tmp_path / name).write_bytes(whole[: int(share * len(whole))])
        with pytest.raises(hdrtv.InputError, match="cut short"):
            convert(tmp_path / name, on_progress=pytest.fail)
    result = convert(tmp_path / name, salvage=True)[1]
    assert FRAMES / 2 < result.frames <= FRAMES
    assert "damage: the source is cut short" in "".join(result.notices)


@pytest.mark.parametrize("name", ["in.mp4", "in.mkv", "in.ts", "in.avi", "in.mxf"])
def test_a_hole_is_refused_or_salvaged_in_sync(sources, convert, tmp_path, name):
    data = bytearray((sources / name).read_bytes())
    data[len(data) * 3 // 10 : len(data) * 4 // 10] = bytes(len(data) * 4 // 10 - len(data) * 3 // 10)
    (tmp_path / name).write_bytes(data)
    with pytest.raises(hdrtv.InputError, match=r"damaged near \d"):
        convert(tmp_path / name)
    path, result = convert(tmp_path / name, salvage=True)
    flash, beep, _ = flash_and_beep(path)
    assert beep == pytest.approx(flash, abs=0.025)
    assert any(notice.startswith("damage") for notice in result.notices)


@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.parametrize("salvage", [False, True])
def test_random_damage_ends_in_a_whole_output_or_a_clean_refusal(sources, tmp_path, name, salvage):
    rng, whole, output = np.random.default_rng(list(name.encode())), (sources / name).read_bytes(), tmp_path / "out.mkv"
    for trial in range(6):
        data = bytearray(whole)
        at = int(rng.integers(len(data) if trial % 2 else 2000))
        if trial % 3 == 0:
            del data[at:]
        else:
            data[at : at + 4**trial % 997] = rng.bytes(len(data[at : at + 4**trial % 997]))
        (tmp_path / name).write_bytes(data)
        try:
            result = hdrtv.convert(tmp_path / name, output, model="direct", preset="ultrafast", salvage=salvage)
        except hdrtv.HdrtvError as error:
            assert name in str(error) and "\n" not in str(error)
        else:
            assert len(frame_times(output)) == result.frames
            # A changed header can describe another, sound, file. Frames lost anywhere else must be told of.
            assert result.frames == FRAMES or at < 2000 or "damage" in "".join(result.notices), trial
            output.unlink()
        assert [path.name for path in tmp_path.iterdir()] == [name]


def one_thread_finds_damage(path):
    with av.open(path) as container:
        container.streams.video[0].codec_context.thread_count = 1
        try:
            return any(frame.is_corrupt for frame in container.decode(video=0))
        except av.FFmpegError:
            return True


@pytest.mark.parametrize("cores", [2, 32])
def test_threads_hide_no_damage_in_h264_that_one_thread_finds(tmp_path, monkeypatch, cores):
    monkeypatch.setattr("hdrtv.media.read.decoder_threads.usable_cores", lambda: cores)
    path = tmp_path / "in.mp4"
    ffmpeg("-i", ROOM_SDR, "-an", "-t", 1, "-s", "128x72", "-crf", 10, path)
    sound = path.read_bytes()
    with av.open(path) as container:
        packets = [
            (packet.pos, packet.size, 25 * packet.pts * packet.time_base)
            for packet in container.demux()
            if packet.size > 200
        ]
    strict, lenient = (probe(path, Reading(salvage=salvage)) for salvage in (False, True))
    assert len(list(Reader(strict, pytest.fail).frames())) == 25
    rng = np.random.default_rng(0)
    tried = 0
    for place, size, number in packets[1:] * 4:
        at = place + int(size * rng.uniform(0.2, 0.7))
        path.write_bytes(sound[:at] + rng.bytes(40) + sound[at + 40 :])
        if one_thread_finds_damage(path):
            tried += 1
            with pytest.raises(hdrtv.InputError, match="damaged") as refusal:
                list(Reader(strict, pytest.fail).frames())
            assert abs(int(re.search(r"frame (\d+)", str(refusal.value))[1]) - number) <= 1
            list(Reader(lenient, (notices := []).append).frames())
            assert "damage" in [notice.kind for notice in notices]
    assert tried > 50


def test_damage_after_an_excerpt_does_not_count_however_far_threads_read_ahead(sources, tmp_path, monkeypatch):
    monkeypatch.setattr("hdrtv.media.read.decoder_threads.usable_cores", lambda: 32)
    data = bytearray((sources / "in.mp4").read_bytes())
    with av.open(sources / "in.mp4") as container:
        place = next(packet.pos for packet in container.demux(video=0) if packet.pts * packet.time_base >= 1.2)
    data[place : place + 4] = b"\xff" * 4
    (path := tmp_path / "in.mp4").write_bytes(data)
    assert len(list(scout(probe_source(path, Reading(duration=Fraction(2, 5)))))) == 10
    with pytest.raises(hdrtv.InputError, match=r"damaged near 1\.20 s"):
        list(scout(probe_source(path, Reading())))


def test_damage_near_the_end_of_a_slow_job_is_found_early(sources, convert, tmp_path, monkeypatch):
    data = bytearray((sources / "in.mp4").read_bytes())
    data[-4000:-2000] = bytes(2000)
    (tmp_path / "in.mp4").write_bytes(data)
    monkeypatch.setattr(chunked, "SCOUT_FROM_FRAMES", FRAMES)
    done = []

    def slowly(progress):
        done.append(progress.frames_done)
        threading.Event().wait(0.5)

    with pytest.raises(hdrtv.InputError, match="damaged near 1"):
        convert(tmp_path / "in.mp4", on_progress=slowly)
    assert done == [0]


@pytest.mark.parametrize("name", ["list.mp4", "list.m3u8", "list.png"])
def test_an_input_cannot_open_another_file_or_a_url(sources, convert, tmp_path, name):
    (tmp_path / "secret.ts").write_bytes((sources / "in.ts").read_bytes())
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/in.ts"
        playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{}\n#EXT-X-ENDLIST\n"
        for text in ("ffconcat version 1.0\nfile secret.ts\n", playlist.format("secret.ts"), playlist.format(url)):
            (tmp_path / name).write_text(text)
            with pytest.raises(hdrtv.InputError):
                convert(tmp_path / name)
        with pytest.raises(hdrtv.InputError, match="No such file"):
            convert(url)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
