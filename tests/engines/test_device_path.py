"""From NVDEC through an engine to NVENC, with CPU tensors going through the DLPack calls that a GPU's would."""

import zlib
from collections import deque
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import hdrtv
from harness.nvidia import Nvdec, standing_in
from hdrtv.engines import select
from hdrtv.engines.pytorch import TorchRuntime
from hdrtv.engines.transfers import Transfers
from hdrtv.media.read.nvdec import TRIAL_FRAMES
from hdrtv.media.write.encode import packets_of
from tests.clips import QUICK, assert_same_video, make_clip
from tests.conftest import ROOM_SDR
from tests.tools import ffmpeg, ffprobe, read_frames, run_hdrtv

ON_TORCH = {"engine": "torch", "model": "direct", **QUICK}
ON_DEVICE = {"encoder": "nvenc", **ON_TORCH}
TRIAL_DOWNLOADS = 2 * TRIAL_FRAMES
HELD_BY_NVENC = 12


def slow_nvenc(encoder, pictures):
    """Like NVENC, it reads a frame long after it was given it, by luma's address and pitch alone."""
    if encoder.codec_context.pix_fmt != "cuda":
        return packets_of(encoder, pictures)
    encoder.codec_context.pix_fmt = "yuv420p10le"

    def checksum(picture):
        luma, chroma = picture.planes
        assert picture.format.name == "p010le" and luma.line_size == chroma.line_size
        assert chroma.buffer_ptr == luma.buffer_ptr + luma.line_size * luma.height
        return zlib.crc32(chroma, zlib.crc32(luma))

    def late():
        held = deque()
        for picture in pictures:
            held.append((picture, checksum(picture)))
            if len(held) > HELD_BY_NVENC:
                yield held.popleft()
        yield from held

    def read(picture, given):
        assert checksum(picture) == given, "a frame's memory was used again before its packet was out"
        return picture.reformat(format="yuv420p10le", interpolation="POINT")

    return packets_of(encoder, (read(*each) for each in late()))


@pytest.fixture
def on_gpu(monkeypatch):
    """A context in which the torch engine seems to have a GPU. It gives what went between that and the host."""
    monkeypatch.setattr(select, "torch_device", lambda *arguments: torch.device("cpu"))
    monkeypatch.setattr(select, "find_spec", lambda name: None)  # So it runs uncompiled.
    verified = select.verified

    @contextmanager
    def context(decoder=Nvdec):
        seen = SimpleNamespace(downloads=[], uploads=0, fetched=[], waits=0)
        upload, fetch = Transfers._upload, Transfers.fetch

        def count(name):
            setattr(seen, name, getattr(seen, name) + 1)

        def verified_unseen(*arguments):
            engine = verified(*arguments)
            patch.setattr(Transfers, "_upload", lambda *given: count("uploads") or upload(*given))
            patch.setattr(Transfers, "fetch", lambda *given: seen.fetched.append(given[1].nbytes) or fetch(*given))
            patch.setattr(Transfers, "arrival", lambda self: lambda: count("waits"))
            return engine

        with standing_in(lambda stream: decoder(stream, seen.downloads), slow_nvenc), monkeypatch.context() as patch:
            patch.setattr(select, "verified", verified_unseen)
            yield seen

    return context


def h264(path, *options, **keywords):
    return make_clip(path, "-c:v", "libx264", "-g", "25", *options, **{"seconds": 2, "size": "256x144"} | keywords)


def on_the_host(source, **options):
    return hdrtv.convert(source, source.with_name("host.mkv"), **ON_TORCH | {"device": "cpu"} | options)


def engine_notices(result):
    return [
        notice for notice in result.notices if notice.kind is hdrtv.NoticeKind.ENGINE and "uncompiled" not in notice
    ]


@pytest.mark.parametrize("coding", [["libx264", "-pix_fmt", "yuv420p"], ["libx265", "-pix_fmt", "yuv420p10le"]])
def test_no_frame_reaches_the_host_between_decoder_and_encoder(on_gpu, tmp_path, coding):
    source = tmp_path / "in.mp4"
    title = "scale=250:140,drawtext=text='Weather':fontcolor=white:fontsize=20:x=20:y=100"
    ffmpeg("-i", ROOM_SDR, "-vf", title, "-c:v", *coding, "-g", "10", source)
    options = {"model": "kunet-fast", "hdr10plus": True, "chunk_seconds": 0.8}
    expected = on_the_host(source, **options)
    with on_gpu() as seen:
        result = hdrtv.convert(source, tmp_path / "out.mkv", **ON_DEVICE | options)
    assert (result.decoder, expected.decoder, engine_notices(result)) == ("nvdec", "cpu", [])
    assert (len(seen.downloads), seen.uploads) == (TRIAL_DOWNLOADS, 0)
    assert max(seen.fetched) < 250 * 140 // 8  # Only statistics.
    assert seen.waits == -(-result.frames // 8)
    assert_same_video(result.output, expected.output)
    assert (result.max_cll, result.max_fall) == (expected.max_cll, expected.max_fall)
    ours, theirs = (ffprobe(each.output, "-show_frames")["frames"][20]["side_data_list"] for each in (result, expected))
    assert ours == theirs and "HDR10+" in str(ours)


def test_the_encoders_stand_in_notices_memory_that_is_used_again(on_gpu, tmp_path, monkeypatch):
    load = TorchRuntime.load

    def with_one_buffer(runtime, graph):
        run, kept = load(runtime, graph), torch.empty(graph.outputs.get("converted", ()), dtype=torch.uint8)
        return (lambda *inputs: (kept.copy_((made := run(*inputs))[0]), *made[1:])) if kept.ndim else run

    monkeypatch.setattr(TorchRuntime, "load", with_one_buffer)
    with on_gpu(), pytest.raises(AssertionError, match="used again"):
        hdrtv.convert(h264(tmp_path / "in.mp4"), tmp_path / "out.mkv", **ON_DEVICE)


@pytest.mark.parametrize(
    ("options", "decoder", "uploads", "fetches_frames"),
    [
        ({"encoder": "x265"}, "nvdec", 0, True),
        ({"decoder": "cpu"}, "cpu", 50, True),
        ({"salvage": True}, "cpu", 50, False),
    ],
)
def test_either_end_can_be_on_the_host(on_gpu, tmp_path, options, decoder, uploads, fetches_frames):
    source = h264(tmp_path / "in.mp4")
    with on_gpu() as seen:
        result = hdrtv.convert(source, tmp_path / "out.mkv", **ON_DEVICE | options)
    assert (result.decoder, seen.uploads, max(seen.fetched) > 256 * 144) == (decoder, uploads, fetches_frames)
    assert_same_video(result.output, on_the_host(source).output)


def test_an_excerpt_and_a_resumed_job_stay_on_the_gpu(on_gpu, tmp_path):
    source, options = h264(tmp_path / "in.mp4", seconds=8), {"start": 1.3, "chunk_seconds": 2, "keep_chunks": True}
    with on_gpu():
        hdrtv.convert(source, tmp_path / "out.mkv", **ON_DEVICE | options)
    sorted(tmp_path.glob(".hdrtv-*/*/*.chunk"))[2].unlink()
    with on_gpu() as seen:
        result = hdrtv.convert(source, tmp_path / "out.mkv", overwrite=True, **ON_DEVICE | options)
    assert (result.decoder, len(seen.downloads), seen.uploads) == ("nvdec", TRIAL_DOWNLOADS, 0)
    assert_same_video(result.output, on_the_host(source, start=1.3).output)


@pytest.mark.parametrize(
    ("made_with", "options", "reason"),
    [
        (["-flags", "+ildct", "-vf", "setfield=tff"], {}, "not progressive"),
        ([], {"size": "320x180"}, "scaled"),
        (["-c:v", "mpeg4"], {}, "only for h264"),
    ],
)
def test_a_source_that_needs_the_host_takes_the_software_decoder(on_gpu, tmp_path, made_with, options, reason):
    source = h264(tmp_path / "in.mp4", *made_with, seconds=0.4)
    for decoder, said in (("auto", 0), ("nvdec", 1)):
        with on_gpu():
            result = hdrtv.convert(source, tmp_path / f"{decoder}.mkv", decoder=decoder, **ON_DEVICE | options)
        assert result.decoder == "cpu" and [reason in each for each in engine_notices(result)] == [True] * said
    assert_same_video(result.output, on_the_host(source, **options).output)


def test_frames_that_change_on_the_way_come_to_the_host(on_gpu, tmp_path):
    parts = [
        h264(tmp_path / "0.ts", seconds=30, size="96x64"),
        h264(tmp_path / "1.ts", "-flags", "+ildct", "-vf", "interlace", seconds=0.4, rate=50, size="96x64"),
        h264(tmp_path / "2.ts", seconds=0.4, size="48x32"),
    ]
    (source := tmp_path / "in.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    options = {"start": 29.5, "drop": "audio"}
    with on_gpu():
        result = hdrtv.convert(source, tmp_path / "out.mkv", **ON_DEVICE | options)
    assert result.decoder == "nvdec and cpu"
    assert_same_video(result.output, on_the_host(source, **options).output)


class FallsBack(Nvdec):
    def on_gpu(self, frame):
        return frame


class OneCodeOff(Nvdec):
    def on_gpu(self, frame):
        found = super().on_gpu(frame)
        np.frombuffer(found.hidden.planes[1], np.uint8)[7] ^= 1
        return found


class LosesAFrame(Nvdec):
    def decode(self, packet):
        return [frame for frame in super().decode(packet) if round(25 * frame.hidden.time) != 40]


def test_nvdec_is_used_only_if_its_first_frames_match_the_software_decoders(on_gpu, tmp_path):
    source = h264(tmp_path / "in.mp4")
    with on_gpu(FallsBack):
        assert hdrtv.convert(source, tmp_path / "other.mkv", decoder="nvdec", **ON_DEVICE).decoder == "cpu"
    with on_gpu(OneCodeOff):
        result = hdrtv.convert(source, tmp_path / "out.mkv", **ON_DEVICE)
        assert result.decoder == "cpu" and "as the software decoder does" in engine_notices(result)[0]
        with pytest.raises(hdrtv.EngineError, match="as the software decoder does"):
            hdrtv.convert(source, tmp_path / "named.mkv", decoder="nvdec", **ON_DEVICE)
    with on_gpu(LosesAFrame), pytest.raises(hdrtv.EngineError, match=r"lost frames .* --decoder cpu"):
        hdrtv.convert(source, tmp_path / "lost.mkv", **ON_DEVICE)


@pytest.mark.parametrize("decoder", ["auto", "nvdec"])
def test_damage_that_nvdec_hides_is_found(on_gpu, tmp_path, decoder):
    source = h264(tmp_path / "in.mp4", "-qp", "10")
    packet = ffprobe(source, "-select_streams", "v", "-show_packets")["packets"][37]
    data, middle = bytearray(source.read_bytes()), int(packet["pos"]) + int(packet["size"]) // 4
    data[middle : middle + 200] = np.random.default_rng(0).bytes(200)
    source.write_bytes(data)
    with on_gpu():
        assert (
            hdrtv.convert(source, tmp_path / "trusted.mkv", decoder=decoder, trust_source=True, **ON_DEVICE).frames
            == 50
        )
        for _ in range(2):  # No chunk with the damage in it is kept for the second try.
            with pytest.raises(hdrtv.InputError, match=r"in\.mp4 is damaged near 1"):
                hdrtv.convert(source, tmp_path / "out.mkv", decoder=decoder, chunk_seconds=0.4, **ON_DEVICE)


def test_a_cut_off_source_is_found_even_if_it_is_trusted(on_gpu, tmp_path):
    source = h264(tmp_path / "in.mp4", "-movflags", "+faststart")
    source.write_bytes(source.read_bytes()[:-9000])
    with on_gpu(), pytest.raises(hdrtv.InputError, match="--salvage"):
        hdrtv.convert(source, tmp_path / "out.mkv", trust_source=True, **ON_DEVICE)


def test_nvdec_that_does_not_start_is_passed_over_unless_it_was_named(on_gpu, tmp_path, monkeypatch):
    if torch.cuda.is_available():
        pytest.skip("needs a machine with no GPU")
    monkeypatch.setattr("hdrtv.engines.transfers.gpu_of", lambda device: SimpleNamespace(index=0, make_current=int))
    result = hdrtv.convert(ROOM_SDR, tmp_path / "out.y4m", engine="torch", model="direct", duration=0.1)
    assert result.decoder == "cpu" and len(read_frames(result.output)) == 3
    assert "NVDEC does not start" in engine_notices(result)[0]
    with pytest.raises(hdrtv.EngineError, match="NVDEC does not start"):
        hdrtv.convert(ROOM_SDR, tmp_path / "named.y4m", engine="torch", model="direct", decoder="nvdec")
    run = run_hdrtv("convert", ROOM_SDR, tmp_path / "named.mkv", "--decoder", "nvdec")
    assert run.returncode and "needs an engine on a GPU" in run.stderr and not list(tmp_path.glob("*named*"))
