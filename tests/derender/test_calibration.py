import json

import numpy as np
import OpenEXR
import pytest
import tifffile
from PIL import Image
from scipy.spatial.distance import cdist

import hdrtv
from harness.cameras import colours, render, s_curve
from hdrtv.derender import camera as cameras
from hdrtv.derender.calibrate import pairs_from_pictures
from hdrtv.derender.local_gp import LocalGp
from hdrtv.derender.pairs import read_pairs
from hdrtv.derender.scoring import folds_of, held_out_scores
from tests.tools import call_hdrtv


def write_pairs(path, count=300, line=",".join, header="r,g,b,raw_r,raw_g,raw_b,light"):
    raw = colours(count) / 4
    rows = (
        line([*(f"{n:.5f}" for n in (*codes, *own)), f"gel {i % 3}"])
        for i, (codes, own) in enumerate(zip(render(raw, s_curve), raw, strict=True))
    )
    path.write_text("\n".join([header, *rows]), "utf-8", newline="")
    return path


def test_it_is_the_gp_of_the_textbook_at_its_best_hyperparameters():
    rng = np.random.default_rng(0)
    inputs, query = rng.random((40, 3)), rng.random((1, 3))
    outputs = np.sin(3 * inputs @ rng.random((3, 3))) + rng.normal(0, (0.001, 0.02, 0.3), (40, 3))
    found, radius = LocalGp(inputs, outputs).predict(query), cdist(query, inputs).max()
    for channel, values in enumerate(outputs.T):
        candidates, centred = [], values - values.mean()
        for length in radius * 2.0 ** np.arange(5):
            for noise in 10.0 ** np.arange(-8, 1.1, 0.5):
                kernel = np.exp(-0.5 * (cdist(inputs, inputs) / length) ** 2) + noise * np.eye(40)
                across = np.exp(-0.5 * (cdist(query, inputs)[0] / length) ** 2)
                signal, weights = centred @ np.linalg.solve(kernel, centred) / 40, np.linalg.solve(kernel, across)
                misfit = np.linalg.slogdet(signal * kernel)[1]
                candidates.append((misfit, values.mean() + weights @ centred, signal * (1 + noise - weights @ across)))
        assert (found.mean[0, channel], found.variance[0, channel]) == pytest.approx(min(candidates)[1:], rel=1e-5)


@pytest.mark.parametrize(
    ("name", "limits"), [("nikon_d7000", (0.008, 0.02)), ("nikon_d40", (0.002, 0.015)), ("canon_g2", (0.0045, 0.026))]
)
def test_real_cameras_beat_the_baseline_and_know_their_errors(shared, name, limits):
    pairs = read_pairs(shared / "data" / "derender" / "pairs" / f"{name}.csv")
    scores = held_out_scores(pairs, folds_of(pairs, None))
    for key, limit in zip(("rmse", "relative_rmse"), limits, strict=True):
        assert scores[key] <= min(limit, scores["baseline"][key])
    assert 0.85 <= scores["coverage_95"] <= 0.98
    assert scores["deviation_near_clipping"] > 2 * scores["deviation_mid_level"]


def test_calibrate_and_apply_as_a_user_runs_them(tmp_path):
    camera, pairs = tmp_path / "my.camera", write_pairs(tmp_path / "pairs.csv", 1500)
    scores = json.loads(call_hdrtv("derender", "calibrate", pairs, camera, "--hold-out", "Light", "--json").stdout)
    assert scores["relative_rmse"] < 0.05 and scores["rmse_out_of_gamut"] > scores["rmse"]
    truth = colours(600, seed=5).reshape(20, 30, 3) / 4
    Image.fromarray(np.uint8(render(truth, s_curve) + 0.5)).save(tmp_path / "in.png")
    assert call_hdrtv("derender", "apply", camera, tmp_path / "in.png", tmp_path / "out.exr").returncode == 0
    layers = OpenEXR.File(str(tmp_path / "out.exr"), separate_channels=True).channels()
    mean, deviation = (np.stack([layers[prefix + name].pixels for name in "RGB"], -1) for prefix in ("", "deviation."))
    assert np.median(np.abs(mean / truth - 1)) < 0.02  # Many are only a few dozen codes.
    assert 0.85 < np.mean(np.abs(mean - truth) < 1.96 * deviation) < 0.99


def test_pairs_as_a_spreadsheet_saves_them_read_the_same(tmp_path):
    clean = read_pairs(write_pairs(tmp_path / "clean.csv"))
    header = "\ufeffChart 3, tungsten;;\r\n\r\nR;G;B;Raw R;RAW_G;raw-b;Light;\r\n;;;\r"
    saved = read_pairs(
        write_pairs(
            tmp_path / "saved.csv", line=lambda cells: ";".join(cells).replace(".", ",") + ";\r\n\r", header=header
        )
    )
    np.testing.assert_equal(vars(saved), vars(clean))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"count": 12}, "only 12 colour pairs"),
        ({"header": "r,g,b,x,y,z,light"}, "no header line with the columns r, g, b, raw_r"),
        ({"line": lambda cells: ",".join(["n/a", *cells[1:]])}, "line 2: r is 'n/a'"),
        ({"line": lambda cells: ",".join(["300", *cells[1:]])}, "line 2: .* from 0 to 255"),
        ({"line": lambda cells: ",".join(cells).replace(".", ",")}, "line 2 has more cells"),
    ],
)
def test_bad_pairs_are_named(tmp_path, options, words):
    with pytest.raises(hdrtv.InputError, match=rf"pairs\.csv.*{words}"):
        hdrtv.calibrate(write_pairs(tmp_path / "pairs.csv", **options), tmp_path / "my.camera")
    assert [path.name for path in tmp_path.iterdir()] == ["pairs.csv"]


def test_holding_out_keeps_each_label_whole(tmp_path):
    pairs = read_pairs(write_pairs(tmp_path / "pairs.csv"))
    assert len(set(zip(folds_of(pairs, "light"), pairs.labels["light"], strict=True))) == 3
    with pytest.raises(hdrtv.SettingError, match="further columns: light"):
        folds_of(pairs, "lamp")


def write_dng(path, linear):
    mosaic = np.empty(linear.shape[:2])
    for row, column, channel in ((0, 0, 0), (0, 1, 1), (1, 0, 1), (1, 1, 2)):
        mosaic[row::2, column::2] = linear[row::2, column::2, channel]
    tags = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2)), (50706, "B", 4, (1, 4, 0, 0))]
    tags += [(50714, "H", 1, 512), (50717, "H", 1, 16383), (50708, "s", 0, "Test camera")]
    tifffile.imwrite(path, np.uint16(512 + mosaic.clip(0, 1) * (16383 - 512) + 0.5), photometric="cfa", extratags=tags)


def chart(scale):
    return np.kron(colours(96).reshape(8, 12, 3) / 4, np.ones((scale, scale, 1)))


@pytest.mark.parametrize("second_camera", [False, True])
def test_saturated_raw_values_come_from_a_shorter_exposure(tmp_path, second_camera):
    raws = tmp_path / "raws" if second_camera else tmp_path / "jpegs"
    for folder in (tmp_path / "jpegs", raws):
        (folder / "tungsten").mkdir(parents=True, exist_ok=True)
    for name, time in (("short", 0.5), ("long", 6)):
        Image.fromarray(np.uint8(render(chart(16) * time, s_curve) + 0.5)).save(
            tmp_path / "jpegs" / "tungsten" / f"{name}.jpg", quality=98, subsampling=0
        )
        write_dng(raws / "tungsten" / f"{name.upper()}.DNG", chart(32 if second_camera else 16) * time)
    pairs = pairs_from_pictures(tmp_path / "jpegs", raws if second_camera else None)
    long, scale = np.char.endswith(pairs.labels["picture"], "long.jpg"), 4 if second_camera else 2
    truth = 6 * chart(scale)[pairs.labels["row"][long], pairs.labels["col"][long]]
    assert (truth.max(1) > 1.5).mean() > 0.1
    np.testing.assert_allclose(pairs.raw[long], truth, rtol=0.02, atol=2e-4)


@pytest.mark.parametrize(
    ("raw", "words"), [(chart(16)[:100], "register them to the same frame"), (chart(16)[::-1], "not show the same")]
)
def test_a_raw_that_is_not_registered_is_refused(tmp_path, raw, words):
    Image.fromarray(np.uint8(render(chart(16), s_curve))).save(tmp_path / "a.jpg")
    write_dng(tmp_path / "a.dng", raw)
    with pytest.raises(hdrtv.InputError, match=rf"a\.jpg.*{words}"):
        hdrtv.calibrate(tmp_path, tmp_path / "my.camera")


def test_a_wrong_camera_file_is_named(tmp_path):
    (tmp_path / "my.camera").write_text("r,g,b")
    with pytest.raises(hdrtv.InputError, match=r"my\.camera is not a camera"):
        cameras.read_camera(tmp_path / "my.camera")
