"""Files that earlier releases stored still open, and give what they gave then. released/make_*.py wrote them."""

import json
import shutil
from dataclasses import asdict
from types import SimpleNamespace

import numpy as np
import pytest

import hdrtv
from harness.contract import subtitled
from harness.pictures import lamp_picture, nits
from hdrtv.color.spec import ColorSpec
from hdrtv.conversion.chunk_store import ChunkStore
from hdrtv.conversion.plan import make_plan
from hdrtv.kinds.catalog import load_model
from hdrtv.media.read.source import probe
from hdrtv.models.checkpoint import BUNDLED, read_checkpoint
from hdrtv.models.runtime import cpu_session
from hdrtv.notices import ignore
from hdrtv.options import Options, Reading
from hdrtv.shots.trims.timeline import Timeline
from hdrtv.training.pack import read_pack
from hdrtv.training.recipe import read_recipe
from tests.conftest import RELEASED, RELEASED_0_5, ROOM_HDR, ROOM_SDR
from tests.tools import read_frames
from tests.training.data import exr_folders


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(RELEASED, tmp_path / "old")


def assert_same_frames(found, expected):
    for ours, theirs in zip(read_frames(found), read_frames(expected), strict=True):
        # Exactly equal on the processor that made them. Another may round a few samples the other way.
        assert max(np.abs(one - other).max() for one, other in zip(ours, theirs, strict=True)) <= 1


@pytest.mark.parametrize("engine", [{}, {"engine": "torch", "device": "cpu"}], ids=["cpu", "torch"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("default", {"model": RELEASED / "kunet-fast.npz"}),
        ("weights", {"model": RELEASED / "weights.npz"}),
        ("kunet", {"model": RELEASED / "kunet.npz"}),
        ("look", {"model": RELEASED / "kunet-fast.npz", "look": RELEASED / "room.look"}),
    ],
)
def test_weights_and_looks_give_their_picture(tmp_path, name, options, engine):
    hdrtv.convert(RELEASED / "in.mkv", tmp_path / "out.y4m", **options, **engine)
    assert_same_frames(tmp_path / "out.y4m", RELEASED / f"{name}.y4m")


def test_a_look_keeps_its_picture_under_todays_default_model(tmp_path):
    hdrtv.convert(RELEASED / "in.mkv", tmp_path / "out.y4m", look=RELEASED / "room.look")
    ours, theirs = (
        np.array([frame[0] for frame in read_frames(each)]) for each in (tmp_path / "out.y4m", RELEASED / "look.y4m")
    )
    assert (np.abs(ours - theirs) <= 1).mean() > 0.99  # The model lifts only the colours that the look never saw.


def test_a_camera_gives_its_colours():
    estimate = hdrtv.load_camera(RELEASED / "gamma.camera").derender(np.uint8([60, 130, 200]))
    np.testing.assert_allclose(estimate, json.loads((RELEASED / "camera.json").read_text()), rtol=1e-4)


def test_a_job_files_receipt_still_counts_and_the_job_gives_the_same_file(old):
    [file] = hdrtv.run_batch(job=old / "job.toml", workers=1).files
    assert (file.status, file.verdict, file.max_cll, file.notices[0].kind) == ("skipped", "pass", 515, "info")
    shutil.rmtree(old / "out")
    assert hdrtv.run_batch(job=old / "job.toml", workers=1).counts == {"converted": 1}
    assert_same_frames(old / "out" / "in_hdr.mkv", RELEASED / "out" / "in_hdr.mkv")


def test_an_export_recipe_exports(tmp_path):
    hdrtv.export(RELEASED / "export.toml", tmp_path / "out.onnx")
    assert cpu_session((tmp_path / "out.onnx").read_bytes()).get_inputs()[0].shape == [64 * 36 * 3 // 2]


def test_a_training_recipe_its_pack_and_a_stopped_run_go_on(old):
    recipe = read_recipe(str(old / "training.toml"), only_pairs=True)
    packed, _, examples, _ = read_pack(old / "room.pack")
    assert (
        (recipe.map_width, recipe.steps, recipe.mix)
        == (packed.map_width, packed.steps, packed.mix)
        == (8, 60, {"pair": 3, "card": 1})
    )
    colours, before = examples["sdr"][0].float().numpy(), load_model(old / "stopped.npz")
    resumed = hdrtv.train(old / "room.pack", old / "stopped.npz", minutes=1e-9)
    assert resumed.training["steps"] == 2
    # The curves go on from where they were. The thumbnail network gives way to the bundled one that finds graphics.
    below = colours[colours.max(-1) < 0.75]
    np.testing.assert_allclose(
        *(each.color_map(below, ColorSpec())[0] for each in (load_model(old / "stopped.npz"), before)), rtol=0.01
    )
    assert resumed.fast.network_onnx == read_checkpoint(BUNDLED["kunet-fast"]).fast.network_onnx
    assert read_checkpoint(old / "weights.npz").training["steps"] == recipe.steps


def test_a_stopped_run_of_kunet_keeps_its_network_and_its_recipe(old):
    before = read_checkpoint(old / "stopped-kunet.npz")
    for step in (2, 3):  # Its recipe left the batch size and much else to the bundled one, which has changed since.
        resumed = hdrtv.train(
            ROOM_HDR, old / "stopped-kunet.npz", sdr=ROOM_SDR, recipe=old / "kunet.toml", minutes=1e-9
        )
        assert (resumed.training["steps"], resumed.training["recipe"]["batch_size"]) == (step, 4)
    for name, tensor in before.network.tensors.items():
        np.testing.assert_allclose(resumed.network.tensors[name], tensor, atol=0.01)
    assert any((resumed.network.tensors[name] != tensor).any() for name, tensor in before.network.tensors.items())
    with pytest.raises(hdrtv.OutputError, match="other data"):
        hdrtv.train(exr_folders(old / "other"), old / "stopped-kunet.npz", recipe=old / "kunet.toml", minutes=1e-9)


def test_a_chunk_loads_with_its_damage_and_its_settings_keep_their_meaning(tmp_path):
    [folder] = (RELEASED / "chunks").iterdir()
    store = ChunkStore(SimpleNamespace(destination=tmp_path / "x.mkv", fingerprint=folder.name, timeline=Timeline()))
    shutil.copytree(folder, store.path)
    chunk, segment, notices = store.load(0)
    assert len(segment.times) == chunk.tally.meter.frames + 1 > 4
    assert [(notice.kind, notice.detail[:23]) for notice in notices] == [("damage", "the source is cut short")]
    store.verify(segment)
    # Both the chunk and its source are lossy, so each of its frames need only be nearest to the one that it stands for.
    stored, whole = (
        [planes[0] for planes in read_frames(path)[:4]] for path in (segment.path, RELEASED / "default.y4m")
    )
    gaps = np.array([[np.abs(one - other).mean() for other in whole] for one in stored])
    assert gaps.argmin(1).tolist() == [0, 1, 2, 3]

    options = Options.checked({"salvage": True, "chunk_seconds": 0.16})
    info = probe(RELEASED / "in.mkv", Reading())
    plan = make_plan(hdrtv.Converter(engine="cpu"), options, info, tmp_path / "x.mkv", ignore)
    assert json.loads((folder / "plan.json").read_text())["settings"].items() <= plan.description["settings"].items()


@pytest.fixture
def later(tmp_path):
    return shutil.copytree(RELEASED_0_5, tmp_path / "later")


@pytest.mark.parametrize("engine", [{}, {"engine": "torch", "device": "cpu"}], ids=["cpu", "torch"])
@pytest.mark.parametrize("name", ["kunet-fast", "weights", "kunet", "trims"])
def test_weights_of_formats_3_and_4_keep_their_curves_and_trims_their_meaning(tmp_path, name, engine):
    trims = {"trims": RELEASED_0_5 / "trims.toml"} if name == "trims" else {}
    model = RELEASED_0_5 / ("kunet-fast.npz" if trims else f"{name}.npz")
    hdrtv.convert(RELEASED_0_5 / "in.mkv", tmp_path / "out.y4m", model=model, graphics="off", **trims, **engine)
    assert_same_frames(tmp_path / "out.y4m", RELEASED_0_5 / f"{name}.y4m")


@pytest.mark.parametrize("engine", [{}, {"engine": "torch", "device": "cpu"}], ids=["cpu", "torch"])
def test_a_network_of_format_3_still_holds_a_subtitle_down(engine):
    picture, letters = subtitled(lamp_picture(), outlined=True)
    light = nits(hdrtv.Converter(model=RELEASED_0_5 / "kunet-fast.npz", **engine).convert(picture)).max(-1)
    assert light[letters].max() < 210 and light[100, 400] > 600


def test_a_shot_list_keeps_its_fields_and_its_edl_is_read():
    options = {"model": RELEASED_0_5 / "kunet-fast.npz", "graphics": "off", "trims": RELEASED_0_5 / "trims.toml"}
    [shot] = hdrtv.find_shots(RELEASED_0_5 / "in.mkv", edl=RELEASED_0_5 / "shots.edl", **options)
    [stored] = json.loads((RELEASED_0_5 / "shots.json").read_text())["shots"]
    found = asdict(shot) | {"name": "", "trims": list(shot.trims)}
    assert {key: found[key] for key in stored} == {
        key: pytest.approx(each, rel=1e-3) if type(each) is float else each for key, each in stored.items()
    }


@pytest.mark.parametrize("name", ["stopped.npz", "stopped-0.4.0.npz"])
def test_a_stopped_run_with_a_network_of_strokes_keeps_its_curves(later, name):
    before = read_checkpoint(later / name).fast.without_network()
    for step in (2, 3):
        resumed = hdrtv.train(ROOM_HDR, later / name, sdr=ROOM_SDR, recipe=later / "training.toml", minutes=1e-9)
        assert resumed.training["steps"] == step and resumed.fast.has_region_network
    for key, tensor in before.tensors.items():
        np.testing.assert_allclose(resumed.fast.tensors[key], tensor, atol=0.002)


def test_a_stopped_run_of_the_restorer_goes_on(later):
    options = {"sdr": ROOM_SDR, "recipe": later / "kunet.toml", "start_from": later / "weights.npz", "minutes": 1e-9}
    with pytest.raises(hdrtv.OutputError, match="another recipe"):
        hdrtv.train(ROOM_HDR, later / "stopped-kunet.npz", steps=7, **options)
    assert hdrtv.train(ROOM_HDR, later / "stopped-kunet.npz", **options).training["steps"] == 2


def test_a_pack_and_weights_with_strokes_train_on_with_the_bundled_network(later):
    bundled = read_checkpoint(BUNDLED["kunet-fast"]).fast
    assert hdrtv.train(later / "room.pack", later / "a.npz", steps=2).fast.network_onnx == bundled.network_onnx
    options = {"sdr": ROOM_SDR, "recipe": later / "training.toml", "start_from": later / "weights.npz", "steps": 1}
    trained = hdrtv.train(ROOM_HDR, later / "b.npz", **options).fast
    expected = bundled.tensors | read_checkpoint(later / "weights.npz").fast.without_network().tensors
    for key in ("regions.last.weight", "color_map.layers.0.weight"):
        np.testing.assert_allclose(trained.tensors[key], expected[key], atol=0.002)
