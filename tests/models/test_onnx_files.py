"""`--model FILE.onnx`: other people's networks."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch
from torch import nn

import hdrtv
from harness.seeded import lively_state
from hdrtv.engines import full_size, tiling
from hdrtv.kinds.catalog import load_model
from hdrtv.models.freeze import to_onnx
from hdrtv.models.published import kunet_from_published
from tests.clips import make_clip
from tests.tools import read_frames

OPEN = {name: {2: "h", 3: "w"} for name in ("x", "y")}


def exported(module, path, channels=3, axes=OPEN):
    path.write_bytes(to_onnx(module.eval(), {"x": torch.zeros(1, channels, 32, 32)}, ["y"], axes))
    return path


def small(*more):
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 8, 5, 2, 2), nn.LeakyReLU(0.1), nn.Conv2d(8, 12, 3, 1, 4, 4), nn.PixelShuffle(2)
    return nn.Sequential(*layers, *more, nn.Sigmoid())


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    state = lively_state("video", width=8)
    torch.save(state, folder / "w.pth")
    return folder / "w.pth", exported(kunet_from_published(state), folder / "w.onnx")


@pytest.mark.parametrize("options", [{"peak": 400}, {"transfer": "hlg", "strength": 0.6, "source_primaries": "p3-d65"}])
def test_the_papers_network_gives_the_picture_of_its_pth(paper, convert, tmp_path, options):
    source = make_clip(tmp_path / "in.mkv", "-an", seconds=0.04, size="86x50")
    expected = read_frames(convert(source, model=paper[0], engine="torch", device="cpu", **options)[0])[0]
    found = read_frames(convert(source, model=paper[1], **options)[0])[0]
    assert np.ptp(expected[0]) > 100 and max(np.abs(a - b).max() for a, b in zip(found, expected, strict=True)) <= 1


def test_tiles_leave_no_seam_and_a_network_that_sees_everything_is_not_cut(tmp_path, monkeypatch):
    picture = np.random.default_rng(0).random((201, 333, 3))
    paths = exported(small(), tmp_path / "a.onnx"), exported(small(nn.InstanceNorm2d(3)), tmp_path / "b.onnx")
    wholes = [hdrtv.Converter(model=path).convert(picture) for path in paths]
    monkeypatch.setattr(
        full_size, "plan_tiles", lambda height, width, _, field: tiling.plan_tiles(height, width, 1, field)
    )
    for path, whole in zip(paths, wholes, strict=True):
        np.testing.assert_allclose(hdrtv.Converter(model=path).convert(picture), whole, atol=1e-4)
    near, far = (load_model(path).network.receptive_field for path in paths)
    assert near.step == 2 and near.halo < 20 < 10_000 < far.halo


@pytest.mark.parametrize("more", [(), (nn.Softplus(),)])
def test_the_torch_engine_runs_it_too(tmp_path, more):
    path = exported(small(*more), tmp_path / "a.onnx", axes={})
    picture = np.random.default_rng(0).random((21, 33, 3))
    one, other = (hdrtv.Converter(model=path, engine=name, device="cpu").convert(picture) for name in ("cpu", "torch"))
    np.testing.assert_allclose(one, other, atol=1e-4)
    assert (load_model(path).network.module(False).network is None) == bool(more)


def test_it_needs_no_pytorch(tmp_path):
    code = "import sys, hdrtv, numpy\nhdrtv.Converter(model=sys.argv[1]).convert(numpy.ones((8, 8, 3)))\n"
    code += "print(*sys.modules)"
    run = subprocess.run(
        [sys.executable, "-c", code, exported(small(), tmp_path / "a.onnx")], capture_output=True, check=True
    )
    assert b"torch" not in run.stdout.split()


def test_other_shapes_and_other_files_are_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outside = onnx.load(exported(small(), tmp_path / "outside.onnx"))
    onnx.save(outside, "outside.onnx", save_as_external_data=True, size_threshold=0)
    (tmp_path / "text.onnx").write_text("not a graph")
    for path, words in [
        ("outside.onnx", "names other files"),
        ("text.onnx", "is not an ONNX file"),
        (exported(nn.Conv2d(1, 3, 1), tmp_path / "grey.onnx", 1), r"takes \(1, 1, \?, \?\) to"),
        (exported(nn.Upsample(scale_factor=2), tmp_path / "larger.onnx"), "does not take pictures"),
    ]:
        with pytest.raises(hdrtv.InputError, match=words):
            hdrtv.Converter(model=path)
