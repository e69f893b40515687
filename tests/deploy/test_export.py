import re
import tomllib
from fractions import Fraction
from importlib.util import find_spec

import numpy as np
import pytest
import torch

import hdrtv
from harness.engine_tasks import make_task, run, titled_frames
from harness.seeded import lively_state
from hdrtv.color.spec import ColorSpec
from hdrtv.engines.planes import planes_in
from hdrtv.engines.select import open_engine
from hdrtv.engines.tensorrt import Library
from hdrtv.frames import FrameBatch, FrameFormat
from hdrtv.models.runtime import cpu_session
from tests.conftest import RELEASED, ROOT, unavailable
from tests.engines.test_analysis import SMALL, programme
from tests.tools import call_hdrtv

pytestmark = pytest.mark.usefixtures("exports_once")
OLD_WEIGHTS = (RELEASED / "weights.npz").as_posix()


@pytest.fixture
def weights(tmp_path):
    torch.save(lively_state("video", width=8), tmp_path / "narrow.pth")
    return tmp_path / "narrow.pth"


@pytest.mark.parametrize(
    ("model", "bits"),
    [("kunet-fast", 8), ("kunet-fast", 10), ("kunet", 8), ("direct", 10), ("narrow", 10), (OLD_WEIGHTS, 8)],
    ids=["default", "default at 10 bits", "kunet", "direct", "paper", "format 2"],
)
def test_an_onnx_file_converts_as_hdrtv_does(tmp_path, weights, model, bits):
    in_recipe = weights.name if model == "narrow" else model
    (tmp_path / "r.toml").write_text(
        f'model = "{in_recipe}"\nprecision = "fp32"\nwidth = 182\nheight = 102\nbits = {bits}\npeak = 600'
    )
    assert call_hdrtv("export", tmp_path / "r.toml", tmp_path / "out.onnx").returncode == 0
    task = make_task(model, FrameFormat(182, 102, bits, ColorSpec(), (2, 2), (0.0, 0.5)))
    batch = titled_frames(task.source, 1)
    frame = np.concatenate([plane.ravel() for plane in batch.frames[0].planes]).view(np.uint8)
    converted, light = cpu_session((tmp_path / "out.onnx").read_bytes()).run(["converted", "light"], {"frame": frame})
    expected, [expected_light] = run(open_engine("cpu", None, False, task, pytest.fail), batch, peak=600.0)
    for found, plane in zip(planes_in(converted, task.output), expected.frames[0].planes, strict=True):
        # The untrained network makes strong colours everywhere, and the luma limit doubles a code of rounding there.
        assert np.abs(found.astype(int) - plane).max() <= (2 if model == "narrow" else 1)
    assert light[0].max() == pytest.approx(expected_light.peak_nits, rel=0.005)


def test_an_onnx_file_with_its_memory_converts_a_video_as_hdrtv_does(tmp_path):
    (tmp_path / "r.toml").write_text('model = "kunet-fast"\nwidth = 322\nheight = 182\nmemory = true')
    hdrtv.export(tmp_path / "r.toml", tmp_path / "out.onnx")
    session, task = cpu_session((tmp_path / "out.onnx").read_bytes()), make_task("kunet-fast", SMALL)
    batch = FrameBatch(SMALL, tuple(programme(SMALL, range(22))), Fraction(1, 25))
    expected, _ = run(open_engine("cpu", None, False, task, pytest.fail), batch)
    memory = empty = np.zeros({each.name: each.shape for each in session.get_inputs()}["memory"], np.float32)
    errors = []
    for frame, wanted in zip(batch.frames, expected.frames, strict=True):
        flat = np.concatenate([plane.ravel() for plane in frame.planes])
        inputs = {"frame": flat, "moment": np.float32([1 / 25, frame.pts % 5 == 0])}
        [alone] = session.run(["converted"], inputs | {"memory": empty})
        converted, memory = session.run(["converted", "next_memory"], inputs | {"memory": memory})
        errors.append(
            [
                np.abs(planes_in(each, task.output)[0].astype(int) - wanted.planes[0]).max()
                for each in (converted, alone)
            ]
        )
    with_memory, without = np.max(errors, 0)
    assert with_memory <= 2 < without


@pytest.mark.parametrize("recipe", sorted((ROOT / "engines").glob("*-1080p.toml")), ids=lambda path: path.stem)
def test_every_shipped_recipe_builds_an_engine(tmp_path, weights, recipe, monkeypatch):
    if not find_spec("tensorrt_rtx"):
        unavailable("TensorRT-RTX")
    twin = recipe.with_stem(recipe.stem.replace("1080p", "uhd"))
    assert tomllib.loads(twin.read_text()) == tomllib.loads(recipe.read_text()) | {"width": 3840, "height": 2160}
    # Tracing takes time in proportion to the size, and the graph is the same.
    (tmp_path / recipe.name).write_text(re.sub(r"(width|height) = (\d+)0", r"\1 = \2", recipe.read_text()))
    recipe = tmp_path / recipe.name
    graphs, build = [], Library.build
    monkeypatch.setattr(Library, "build", lambda self, graph, *more: graphs.append(graph) or build(self, graph, *more))
    is_paper = recipe.stem.startswith("paper")
    hdrtv.export(recipe, tmp_path / "out.engine", model=weights if is_paper else None)
    assert (tmp_path / "out.engine").stat().st_size > 500_000  # It holds the table, at least.
    # An engine runs only on a GPU, so the graph that it was built from is run in its place.
    model = "narrow" if is_paper else recipe.stem.removesuffix("-1080p")
    task = make_task(model, FrameFormat(192, 108, 8, ColorSpec(), (2, 2), (0.0, 0.5)))
    batch = titled_frames(task.source, 1)
    frame = np.concatenate([plane.ravel() for plane in batch.frames[0].planes])
    [converted] = cpu_session(graphs[0]).run(["converted"], {"frame": frame})
    [expected] = run(open_engine("cpu", None, False, task, pytest.fail), batch)[0].frames
    for found, plane in zip(planes_in(converted, task.output), expected.planes, strict=True):
        assert np.abs(found.astype(int) - plane).mean() < 0.5  # In ten-bit codes, with the network in FP16.


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('model = "direct"\nwidth = 1921', "width must be an even number"),
        ('model = "direct"\nchroma = 420', "chroma must be one of"),
        ('model = "direct"\npeak = "high"', "peak must be a number"),
        ('model = "direct"\nprecision = "int8"', "precision must be one of fp16"),
        ("hieght = 4", "unknown key 'hieght'"),
        ("width = 64", "names no model"),
    ],
)
def test_a_wrong_recipe_names_the_key(tmp_path, text, words):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(hdrtv.HdrtvError, match=rf"r\.toml.* {words}"):
        hdrtv.export(tmp_path / "r.toml", tmp_path / "out.onnx")
    assert [path.name for path in tmp_path.iterdir()] == ["r.toml"]
