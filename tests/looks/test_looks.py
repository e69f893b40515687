import json
from contextlib import closing

import cv2
import numpy as np
import pytest
from PIL import Image

import hdrtv
from harness.cinema import cinema_halves, look_scores
from harness.engine_tasks import LAYOUTS, frames, make_task, run
from harness.pictures import CODE, direct_pq, in_codes, nits, real_picture, to_pq
from hdrtv.engines.graph_engine import GraphEngine
from hdrtv.engines.onnx import OnnxRuntime
from hdrtv.engines.select import open_engine
from hdrtv.engines.verify import code_errors
from hdrtv.kinds.catalog import load_model
from tests.conftest import ROOM_HDR, ROOM_SDR
from tests.tools import ffmpeg, grey_frame, read_frames, write_clip
from tests.training.data import pq_codes, write

UNSEEN = np.array([(1.0, 0, 1), (0, 0, 1), (0.8, 0, 0.9)])


def graded(rgb):
    """A show that is darker in its shadows than BT.2408, and brighter above."""
    light = nits(direct_pq(rgb))
    return light * (0.5 + 2.5 * light.max(-1, keepdims=True) / 203)


def show_pictures():
    picture = real_picture()[::2, ::2]
    return [
        np.round(255 * each.clip(0, 1)) / 255 for each in (picture, 1.3 * picture[::-1], 0.5 * picture, picture**1.4)
    ]


@pytest.fixture(scope="module")
def show(tmp_path_factory):
    folder = tmp_path_factory.mktemp("show")
    for index, rgb in enumerate(show_pictures()):
        write(folder / "sdr" / f"{index}.png", np.uint8(255 * rgb + 0.5))
        write(folder / "hdr" / f"{index}.png", pq_codes(graded(rgb)))
    return folder, hdrtv.fit(folder / "sdr", folder / "hdr", folder / "show.look")


def converted(rgb, folder, **options):
    write(folder / "in.png", np.uint16(65535 * rgb + 0.5))
    hdrtv.convert(folder / "in.png", folder / "out.png", overwrite=True, **options)
    return cv2.imread(str(folder / "out.png"), cv2.IMREAD_UNCHANGED)[..., ::-1] / 65535


def test_a_look_learns_the_levels_and_leaves_unseen_colours_to_the_default(show, tmp_path):
    folder, facts = show
    assert facts["delta_e_itp"] < 1.5 < 10 < facts["default_delta_e_itp"]
    rgb = 0.8 * show_pictures()[0]
    assert (
        np.median(np.abs(nits(converted(rgb, tmp_path, look=folder / "show.look")) / graded(rgb).clip(1e-6) - 1)) < 0.01
    )
    unseen = np.broadcast_to(0.7 * UNSEEN, (16, 3, 3))
    assert np.abs(converted(unseen, tmp_path, look=folder / "show.look") - to_pq(unseen)).max() < 8 * CODE


def test_a_look_is_smooth_and_monotonic_from_seen_colours_to_unseen(show, tmp_path):
    rng = np.random.default_rng(0)
    starts, along = rng.uniform(0.1, 1, (300, 1, 3)), np.linspace(0, 1, 256)[:, None]
    raised = np.eye(3)[rng.integers(3, size=300)][:, None]
    pq = converted(starts * (1 - raised) + along * raised, tmp_path, look=show[0] / "show.look", model="direct")
    assert np.diff(in_codes(pq), axis=1).min() > -0.5
    assert np.abs(np.diff(pq[:, 2:], axis=1)).max() < 8 * CODE  # PQ itself is steeper right above zero.


def test_a_look_runs_on_a_graph_engine_too(show, exports_once):
    task = make_task("kunet-fast", LAYOUTS["8-bit 4:2:0"])
    model = load_model("kunet-fast", str(show[0] / "show.look"))
    task = task._replace(model=model)
    with closing(open_engine("cpu", None, False, task, pytest.fail)) as engine:
        results = [run(each, frames(task.source, 1))[0] for each in (engine, GraphEngine(task, OnnxRuntime()))]
    assert code_errors(*results).max() <= 2


def test_a_report_names_the_shots_that_are_a_guess(show, tmp_path):
    grey = np.full((64, 64), 120)
    magenta = (np.full((64, 64), 70), np.full((32, 32), 210), np.full((32, 32), 220))
    source = write_clip(tmp_path / "in.mkv", [grey_frame(grey)] * 30 + [magenta] * 12 + [grey_frame(grey)] * 9)
    options = {"look": show[0] / "show.look", "preset": "ultrafast", "chunk_seconds": 1}
    hdrtv.convert(source, tmp_path / "out.mkv", report=[tmp_path / "r.json", tmp_path / "r.html"], **options)
    [guess] = [each for each in json.loads((tmp_path / "r.json").read_text())["findings"] if each["name"] == "Look"]
    assert (guess["status"], guess["at"], guess["detail"]) == (
        "warn",
        "00:00:01:05",
        "100% is a guess, until 00:00:01:16",
    )
    assert (tmp_path / "r.html").read_text("utf-8").count('alt="The look&#x27;s uncertainty"') >= 3
    widths = []
    for name, look in (("plain", None), ("look", options["look"])):
        hdrtv.preview(source, tmp_path / f"{name}.png", frames=1, look=look, graphics="off")
        widths.append(Image.open(tmp_path / f"{name}.png").width)
    assert widths[1] == pytest.approx(widths[0] * 4 / 3, abs=8)


@pytest.mark.parametrize("with_look", [False, True])
def test_ffmpeg_reads_a_cube_as_our_own_colour_map(show, tmp_path, with_look):
    look = show[0] / "show.look" if with_look else None
    hdrtv.export(look or "kunet-fast", tmp_path / "map.cube")
    rgb = np.concatenate([np.random.default_rng(0).random((60, 320, 3)), show_pictures()[3]])
    if with_look:  # The direct mapping has no lift to add.
        ours = converted(rgb, tmp_path, look=look, model="direct")
    else:
        ours = to_pq(rgb, share=1)
        write(tmp_path / "in.png", np.uint16(65535 * rgb + 0.5))
    theirs = ffmpeg(
        "-i", tmp_path / "in.png", "-vf", f"lut3d={tmp_path}/map.cube", "-pix_fmt", "rgb48le", "-f", "rawvideo", "-"
    )
    assert np.mean(np.abs(np.frombuffer(theirs, "<u2").reshape(rgb.shape) / 65535 - ours) <= 2 * CODE) >= 0.99


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda rgb: np.roll(rgb, 2, 1), "shifted"),
        (lambda rgb: rgb[::-1], "different pictures"),
        (lambda rgb: rgb[4:], "one size"),
    ],
)
def test_pictures_that_do_not_line_up_are_refused(tmp_path, change, words):
    write(tmp_path / "sdr.png", np.uint8(255 * show_pictures()[0]))
    write(tmp_path / "hdr.png", pq_codes(graded(change(show_pictures()[0]))))
    with pytest.raises(hdrtv.InputError, match=words):
        hdrtv.fit(tmp_path / "sdr.png", tmp_path / "hdr.png", tmp_path / "show.look")
    assert not (tmp_path / "show.look").exists()


def test_two_videos_fit_unless_one_runs_late(tmp_path):
    facts = hdrtv.fit(ROOM_SDR, ROOM_HDR, tmp_path / "room.look")
    assert facts["delta_e_itp"] < facts["default_delta_e_itp"]
    late = read_frames(ROOM_SDR)
    write_clip(tmp_path / "late.mkv", late[:1] * 2 + late[:-2])
    with pytest.raises(hdrtv.InputError, match="does not line up"):
        hdrtv.fit(tmp_path / "late.mkv", ROOM_HDR, tmp_path / "late.look")
    with pytest.raises(hdrtv.InputError, match="same cut"):
        hdrtv.fit(write_clip(tmp_path / "short.mkv", late[:9]), ROOM_HDR, tmp_path / "short.look")


def test_half_of_the_cinema_pairs_predict_the_others(shared, tmp_path):
    error, ranks = look_scores(*cinema_halves(shared, tmp_path), tmp_path / "work")
    assert error <= 5.5 and min(ranks) > 0.3
