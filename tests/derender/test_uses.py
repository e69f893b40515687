"""Exposure fusion and photometric stereo."""

import shutil

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

import hdrtv
from harness import cameras
from harness.cameras import MATRIX, SECONDS, photograph
from harness.pictures import nits
from hdrtv.derender.photographs import exposures


@pytest.fixture(scope="module")
def curve(shared):
    return cameras.dorf_curve(shared, 110)


@pytest.fixture(scope="module")
def camera(curve):
    return cameras.camera_for(curve)


def test_fusion_beats_debevecs_merge(camera, curve):
    ours, theirs = cameras.fusion_errors(camera, curve, MATRIX)
    assert ours < min(0.03, theirs)


def test_weighted_normals_beat_the_baseline_which_beats_codes(shared, camera, curve, tmp_path):
    weighted, baseline, codes = cameras.sphere_errors(shared, camera, curve, MATRIX, tmp_path)
    assert weighted < baseline < codes


def write_stack(folder, curve, matrix=MATRIX, truth=None):
    folder.mkdir()
    for index, time in enumerate(SECONDS):
        exif = Image.Exif()
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.ExposureTime] = time
        picture = photograph((cameras.scene() if truth is None else truth) * time, curve, matrix, index)
        Image.fromarray(picture).save(folder / f"{8 + index}.png", exif=exif.tobytes())
    return folder


def test_a_merge_knows_its_error_and_keeps_wide_colours_in_pq(camera, curve, tmp_path):
    truth = cameras.scene()
    truth[:8, :8] = (0.5, 1.3, 0.25)  # Outside sRGB, once through the matrix.
    stack, file = write_stack(tmp_path / "stack", curve, truth=truth), cameras.save(camera, tmp_path / "my.camera")
    mean, variance = hdrtv.merge_exposures(file, stack, tmp_path / "out.exr", seconds=1)
    assert np.mean(np.abs(mean - truth) < 3 * np.sqrt(variance)) > 0.85
    hdrtv.merge_exposures(file, stack, tmp_path / "out.png")
    green = nits(cv2.imread(str(tmp_path / "out.png"), cv2.IMREAD_UNCHANGED)[4, 4, ::-1] / 65535)
    assert green.min() > 0 and green[1] > 2 * green[0]


def test_a_stack_can_calibrate_itself(tmp_path):
    stack = write_stack(tmp_path / "stack", cameras.s_curve, np.eye(3))
    auto, srgb = (hdrtv.merge_exposures(name, stack, tmp_path / f"{name}.exr").mean for name in ("auto", "srgb"))
    assert cameras.relative_error(auto, cameras.scene()) < 0.6 * cameras.relative_error(srgb, cameras.scene())


def test_two_halves_of_a_real_stack_agree(shared, tmp_path):
    room, halves = shared / "data" / "derender" / "stacks" / "room", []
    times = exposures(room, None)
    for half in (0, 1):
        (folder := tmp_path / str(half)).mkdir()
        own = list(times.items())[half::2]
        for path, _ in own:
            shutil.copy(path, folder)
        halves.append(
            hdrtv.merge_exposures("auto", folder, folder / "out.exr", times=[time for _, time in own], seconds=1).mean
        )
    ratios = np.log2(halves[0].mean(-1).clip(1e-6) / halves[1].mean(-1).clip(1e-6))
    assert np.median(np.abs(ratios - np.median(ratios))) < 0.25  # Stops.


def test_times_are_read_as_people_write_them(tmp_path):
    stack = write_stack(tmp_path / "stack", cameras.s_curve)
    for times in (None, "1/64,1/16,0.25,1,4", "1/64; 1/16; 0,25; 1s; 4", "1/64, 1/16, .25, 1, 4"):
        assert list(exposures(stack, times).values()) == SECONDS
    (stack / "Times.CSV").write_text(
        "Stack 4\n\nFile;Seconds\n8.PNG;1/64\n9.png;0,0625\n;\n10.png;1/4 s\n11.png;1\n12.png;4\n"
    )
    assert list(exposures(stack, None).values()) == SECONDS


def test_a_bad_stack_is_named(tmp_path):
    stack = write_stack(tmp_path / "stack", cameras.s_curve)
    Image.new("RGB", (90, 64)).save(stack / "13.jpg")
    for times, words in (
        (None, r"13\.jpg has no shutter time"),
        ("1,2", "needs 6 times"),
        ("1,2,3,4,5,6", r"13\.jpg is 90x64"),
    ):
        with pytest.raises(hdrtv.HdrtvError, match=words):
            hdrtv.merge_exposures("srgb", stack, tmp_path / "out.exr", times=times)
    (stack / "times.csv").write_text("file,seconds\n8.png,1\n")
    with pytest.raises(hdrtv.InputError, match=r"no shutter time for 9\.png"):
        hdrtv.merge_exposures("srgb", stack, tmp_path / "out.exr")


LIGHTS = np.array([(0.5, 0, 0.87), (-0.5, 0.1, 0.86), (0, 0.5, 0.87), (0.1, -0.5, 0.86), (0, 0, 1)])


def test_a_known_surface_comes_back_the_right_way_up(tmp_path):
    y, x = np.mgrid[:48, :64]
    height = 8 * np.exp(-((x - 40) ** 2 + (y - 16) ** 2) / 150) + 0.1 * x
    down, across = np.gradient(height)
    normals = np.stack([-across, down, np.ones_like(x)], -1) / np.sqrt(1 + down**2 + across**2)[..., None]
    lit = ((normals @ light)[..., None] * (0.6, 0.4, 0.2) for light in LIGHTS)
    lights = cameras.write_lit(
        tmp_path, [np.uint8(255 * (1.055 * each ** (1 / 2.4) - 0.055) + 0.5) for each in lit], LIGHTS
    )
    found, albedo, found_height = hdrtv.surface_normals("srgb", lights, tmp_path / "out")
    assert cameras.degrees(found, normals, x >= 0) < 0.6
    np.testing.assert_allclose(np.median(albedo, (0, 1)), (0.6, 0.4, 0.2), rtol=0.02)
    assert np.abs(found_height - (height - height.min())).max() < 0.3
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "albedo.png",
        "height.png",
        "normals.png",
        "surface.exr",
    ]


@pytest.mark.parametrize(
    ("lights", "sizes", "words"),
    [
        (LIGHTS * (1, 0, 1), [8] * 5, "coplanar"),
        (LIGHTS[:2], [8] * 2, "lists 2 lights"),
        (LIGHTS, [8, 8, 9, 8, 8], r"2\.png is 9x8"),
    ],
)
def test_bad_lights_are_named(tmp_path, lights, sizes, words):
    table = cameras.write_lit(tmp_path, [np.zeros((8, size, 3), np.uint8) for size in sizes], lights)
    with pytest.raises(hdrtv.InputError, match=words):
        hdrtv.surface_normals("srgb", table, tmp_path / "out")
    assert not (tmp_path / "out").exists()
