"""Looks from a name, from LUTs and from OpenColorIO views."""

import json

import colour
import numpy as np
import pytest
from PIL import Image
from scipy.stats import spearmanr

import hdrtv
from harness import renderings
from harness.pictures import CODE, in_codes, nits, real_picture
from hdrtv.color import down_mappings
from hdrtv.color.spec import ColorSpec
from hdrtv.looks.look import read_look
from hdrtv.looks.making import likely
from hdrtv.looks.names import BUNDLED_LOOKS, bundled_path
from tests.conftest import ROOM_HDR, ROOM_SDR, ROOT, SAMPLE
from tests.tools import call_hdrtv

ACES = {
    "ocio": "ocio://studio-config-v4.0.0_aces-v2.0_ocio-v2.5",
    "hdr_view": "Rec.2100-HLG - Display/ACES 2.0 - HDR 1000 nits (P3 D65)",
}


@pytest.fixture
def fewer_colours(monkeypatch):
    monkeypatch.setattr(likely, "COUNT", 60_000)


@pytest.fixture(scope="module")
def scene():
    """Real colours, at exposures four stops apart."""
    colours = colour.RGB_to_RGB(real_picture()[::4, ::4].reshape(-1, 3) ** 2.4, renderings.BT709, renderings.BT2020)
    colours += 0.3 * colours.mean(1, keepdims=True)  # The cartoon is so vivid that a fifth of it would be clipped.
    return colours * np.exp2(np.random.default_rng(0).uniform(-1, 3, (len(colours), 1)))


def legal(signal):
    return (64 + 876 * signal) / 1023


def test_a_down_lut_from_legal_hlg_is_inverted(tmp_path, scene):
    def down(codes):
        return legal(renderings.soft_clip(colour.models.eotf_BT2100_HLG(((1023 * codes - 64) / 876).clip(0, 1))))

    cube = renderings.write_cube(tmp_path / "down.cube", down)
    run = call_hdrtv(
        "fit", "--down-lut", cube, "--lut-range", "legal", "--lut-transfer", "hlg", tmp_path / "x.look", "--json"
    )
    assert json.loads(run.stdout)["peak_nits"] > 800
    pq = renderings.camera_renderings(renderings.camera_codes(scene))[1]
    sdr = renderings.soft_clip(nits(pq))
    errors = renderings.delta_e(renderings.through(tmp_path / "x.look", sdr), pq)
    assert (
        errors.mean() < 2 and spearmanr(errors, read_look(tmp_path / "x.look").deviation_at(sdr, ColorSpec()))[0] > 0.2
    )

    def through_the_cube(pq):  # The look undoes the LUT's 33 points, and not the function that they were taken from.
        hlg = legal(colour.models.eotf_inverse_BT2100_HLG(nits(pq) + 1e-9))
        codes = colour.read_LUT(cube).apply(hlg, interpolator=colour.algebra.table_interpolation_tetrahedral)
        return (1023 * codes - 64) / 876

    assert renderings.round_trip(SAMPLE, tmp_path / "x.look", through_the_cube) > 0.95


@pytest.mark.parametrize("with_shaper", [False, True])
def test_two_luts_need_not_name_their_input(tmp_path, scene, fewer_colours, with_shaper):
    cubes = [
        renderings.write_cube(tmp_path / f"{n}.cube", lambda c, n=n: renderings.camera_renderings(c)[n]) for n in (0, 1)
    ]
    if with_shaper:  # Then they take linear light.
        curve = colour.models.log_encoding_ARRILogC4(np.linspace(0, 16, 16384))
        for cube in cubes:
            head = "LUT_1D_SIZE 16384\nLUT_1D_INPUT_RANGE 0 16\n" + "".join(f"{each} {each} {each}\n" for each in curve)
            cube.write_text(head + cube.read_text())
    hdrtv.fit_rendering(tmp_path / "x.look", sdr_lut=cubes[0], hdr_lut=cubes[1])
    sdr, pq = renderings.camera_renderings(renderings.camera_codes(scene))
    assert renderings.delta_e(renderings.through(tmp_path / "x.look", sdr), pq).mean() < 2.5
    with pytest.raises(hdrtv.InputError, match="wrong way round"):
        hdrtv.fit_rendering(tmp_path / "y.look", sdr_lut=cubes[1], hdr_lut=cubes[0])
    with pytest.raises(hdrtv.InputError, match="not an SDR and an HDR rendering"):
        hdrtv.fit_rendering(tmp_path / "y.look", sdr_lut=cubes[0], hdr_lut=cubes[0])


def test_two_views_on_any_displays_give_the_bundled_look(tmp_path, fewer_colours):
    hdrtv.fit_rendering(
        tmp_path / "x.look", sdr_view="rec.1886 rec.709 - display / aces 2.0 - sdr 100 nits (rec.709)", **ACES
    )
    sdr = real_picture()[::4, ::4].reshape(-1, 3)
    assert renderings.delta_e(*(renderings.through(look, sdr) for look in (tmp_path / "x.look", "aces2"))).mean() < 0.7
    for view, words in (("Raw", "several views 'Raw'"), ("Film", "no view 'Film'; give one of: .*Un-tone-mapped")):
        with pytest.raises(hdrtv.SettingError, match=words):
            hdrtv.fit_rendering(tmp_path / "y.look", sdr_view=view, **ACES)
    with pytest.raises(hdrtv.SettingError, match="--sdr-lut and --hdr-lut"):
        hdrtv.fit_rendering(tmp_path / "y.look", sdr_lut="a.cube")


@pytest.mark.parametrize("name", BUNDLED_LOOKS)
def test_a_bundled_look_keeps_black_greys_and_order_and_does_not_band(name):
    rng, ramp = np.random.default_rng(0), np.linspace(0, 1, 1024)[:, None]
    starts, raised = rng.uniform(0.05, 1, (100, 1, 3)), np.eye(3)[rng.integers(3, size=100)][:, None]
    with hdrtv.Converter(look=name.upper()) as converter:
        [greys], ramps = (
            converter.convert(each) for each in (np.ones((1, 1, 3)) * ramp, starts * (1 - raised) + ramp * raised)
        )
    assert greys[0].max() < 0.1 * CODE and np.ptp(greys, axis=1).max() < 0.5 * CODE
    # Every ten-bit step shows, and none jumps. PQ itself is steeper right above zero.
    assert 0.1 * CODE < np.diff(greys[16:, 1]).min() <= np.diff(greys[16:, 1]).max() < 2 * CODE
    assert np.diff(in_codes(ramps), axis=1).min() > -0.2 and np.abs(np.diff(ramps[:, 16:], axis=1)).max() < 3 * CODE


@pytest.mark.parametrize("name", ["bt2446a", "bt2446c", "bt2390"])
def test_the_itu_looks_undo_their_mappings_and_say_where_they_guess(name):
    assert renderings.round_trip(SAMPLE, name, lambda pq: getattr(down_mappings, name)(nits(pq))) > 0.95
    grey, white = read_look(bundled_path(name)).deviation_at(np.array([[0.5] * 3, [1.0] * 3]), ColorSpec())
    assert grey < 1.5 and (white > 10) == (name == "bt2390")  # The others clip nothing of a 1,000-nit master.


@pytest.mark.parametrize(
    ("pairs", "family", "look", "most", "least"),
    [("renderings", "youtube", "youtube", 3.8, 44), ("eval", "cinema", "aces1", 5.5, 42)],
)
def test_the_bundled_looks_keep_their_scores(shared, pairs, family, look, most, least):
    error, psnr, rank = renderings.family_scores(shared / "data" / pairs, family, look, step=4)
    assert error <= most and psnr >= least and rank > 0.2


def test_looks_are_listed_and_named_in_job_files_unless_a_file_has_the_name(tmp_path, monkeypatch):
    assert [line.split()[0] for line in call_hdrtv("looks").stdout.splitlines()] == list(BUNDLED_LOOKS)
    job = ROOT / "pipelines" / "hdrtv1k-audit.toml"
    (tmp_path / "in").mkdir()
    Image.new("RGB", (16, 16)).save(tmp_path / "in" / "a.png")
    assert hdrtv.run_batch(tmp_path / "in", tmp_path / "out", job=job, references=tmp_path, dry_run=True).counts == {
        "planned": 1
    }
    with pytest.raises(hdrtv.InputError, match="neither a file nor one of youtube"):
        hdrtv.Converter(look="youtub")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "youtube").write_bytes(bundled_path("aces1").read_bytes())
    assert hdrtv.Converter(look="youtube").model.digest == hdrtv.Converter(look="aces1").model.digest


def test_a_preview_sets_looks_side_by_side(tmp_path):
    hdrtv.preview(ROOM_SDR, tmp_path / "sheet.png", frames=1, look=["none", "youtube", "bt2446c"])
    sheet = np.asarray(Image.open(tmp_path / "sheet.png"))
    columns = [each[100:300].mean() for each in np.array_split(sheet, 4, axis=1)]
    assert sheet.shape[1] == pytest.approx(4 * 568, abs=10) and min(np.diff(sorted(columns[1:]))) > 1


def test_an_audit_names_fit_when_one_mapping_explains_the_difference(tmp_path):
    clip = {"duration": 0.2, "codec": "ffv1"}
    for look in ("youtube", "bt2446c"):
        hdrtv.convert(ROOM_SDR, tmp_path / f"{look}.mkv", look=look, **clip)
    assert "hdrtv fit" in "".join(hdrtv.audit(tmp_path / "youtube.mkv", tmp_path / "bt2446c.mkv").notices)
    assert not hdrtv.audit(ROOM_HDR, ROOM_HDR, every=25).notices
    hdrtv.convert(ROOM_SDR, tmp_path / "later.mkv", look="youtube", start=1.5, **clip)
    assert not hdrtv.audit(tmp_path / "youtube.mkv", tmp_path / "later.mkv", offset=0).notices
