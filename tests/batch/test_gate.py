"""A batch checks a file from its workers' measurements of its chunks. That must equal the file's own check."""

import json

import numpy as np
import pytest

import hdrtv
from hdrtv.batch import gate, tasks
from hdrtv.conversion.chunked import ChunkedVideo
from hdrtv.reports.files import write_report
from tests.clips import QUICK, assert_same_video, make_clip
from tests.tools import grey_frame, write_clip
from tests.workers import work_in_this_process

OPTIONS = {"model": "direct", "preset": "ultrafast", "chunk_seconds": 1}


@pytest.fixture
def gated(tmp_path, monkeypatch):
    """Gives the batch's report and that of the finished file alone, and whether the batch decoded the whole file."""
    work_in_this_process(monkeypatch)
    wholes = []
    for module in (gate, tasks):
        monkeypatch.setattr(module, "check", lambda path, **more: wholes.append(path) or hdrtv.check(path))

    def run(source, **options):
        [file] = hdrtv.run_batch(source, tmp_path / "out", check=True, **OPTIONS | options).files
        assert file.status == "converted", file.error
        write_report(hdrtv.check(file.output), tmp_path / "alone.json", True)
        [path] = tmp_path.glob("out/hdrtv-reports/*.check.json")
        return json.loads(path.read_text()), json.loads((tmp_path / "alone.json").read_text()), bool(wholes)

    return run


@pytest.mark.parametrize(
    "options",
    [
        {"hdr10plus": True, "name": "{stem}.mp4"},
        {"name": "{stem}.ts", "chunk_seconds": 5, "crf": 40},
        {"codec": "ffv1", "transfer": "hlg"},
        {"codec": "prores4444", "name": "{stem}.mov"},
        {"codec": "dnxhr", "name": "{stem}.mxf"},
    ],
    ids=["HDR10+", "long chunks", "FFV1", "ProRes", "MXF"],
)
def test_chunks_add_up_to_the_check_of_the_whole(gated, tmp_path, options):
    seconds = 2.5 * (OPTIONS | options)["chunk_seconds"]
    source = make_clip(
        tmp_path / "in.mp4", "-g", "25", "-ar", "48000", seconds=seconds, size="256x96", filters="pad=256:128:0:16"
    )
    ours, alone, decoded_whole = gated(source, **options)
    assert ours == alone and not decoded_whole


@pytest.mark.parametrize("chunk_seconds", [1, 5])
@pytest.mark.parametrize(("changes", "status"), [(6, "pass"), (8, "fail")])
def test_flashing_that_spans_two_chunks_is_found(gated, tmp_path, chunk_seconds, changes, status):
    turns = 25 * chunk_seconds - 10 + 3 * np.arange(changes)  # Neither chunk has more than four of them.
    levels = [(30, 220)[np.sum(turns <= number) % 2] for number in range(25 * chunk_seconds + 40)]
    source = write_clip(tmp_path / "in.mkv", [grey_frame(np.full((64, 96), level)) for level in levels])
    ours, alone, decoded_whole = gated(source, chunk_seconds=chunk_seconds, keyframe_seconds=1)
    assert [each["status"] for each in ours["findings"] if each["name"] == "Flashing"] == [status]
    assert ours == alone and not decoded_whole


def test_a_file_that_does_not_measure_as_its_chunks_did_is_decoded_whole(gated, tmp_path, monkeypatch):
    measure_part = gate.measure_part
    monkeypatch.setattr(
        gate, "measure_part", lambda *given: (part := measure_part(*given))._replace(levels=part.levels / 2)
    )
    ours, alone, decoded_whole = gated(make_clip(tmp_path / "in.mp4", "-g", "25", seconds=2.5))
    assert ours == alone and decoded_whole


def test_chunks_that_are_damaged_before_the_join_are_made_again(gated, tmp_path, monkeypatch):
    join = ChunkedVideo.join

    def damaged_first(video, chunks, *more):
        for chunk in chunks[::2]:
            data = bytearray(chunk.segment.path.read_bytes())
            data[len(data) // 2] ^= 1
            chunk.segment.path.write_bytes(data)
        return join(video, chunks, *more)

    source = make_clip(tmp_path / "in.mp4", "-g", "25", seconds=3)
    plain = hdrtv.convert(source, tmp_path / "plain.mkv", **OPTIONS | QUICK)
    monkeypatch.setattr(ChunkedVideo, "join", damaged_first)
    ours, alone, decoded_whole = gated(source, **QUICK)
    assert ours == alone and not decoded_whole
    assert_same_video(tmp_path / "out" / ours["facts"]["file"], plain.output)
