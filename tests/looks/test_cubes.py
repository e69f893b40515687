"""Cubes are read as their makers save them, and refused if they cannot mean what they are given as."""

import colour
import numpy as np
import PyOpenColorIO as ocio
import pytest

import hdrtv
from harness import renderings
from harness.pictures import CODE, direct_pq, nits, real_picture, to_pq
from hdrtv.looks.luts import Lut, LutCoding

ROWS = "".join("{:.4f} {:.4f} {:.4f}\n".format(*row) for row in np.random.default_rng(0).random((27, 3)))
CURVE = "0 0 0\n0.7 0.6 0.5\n1 1 1\n"
PLAIN = f"LUT_3D_SIZE 3\n{ROWS}"
COLOURS = np.random.default_rng(1).uniform(-0.2, 2.2, (500, 3))


def read(tmp_path, content):
    (tmp_path / "x.cube").write_bytes(content if isinstance(content, bytes) else content.encode())
    return Lut.read(tmp_path / "x.cube", LutCoding())(COLOURS)


@pytest.mark.parametrize(
    "text",
    [
        f'TITLE "Adobe"\nDOMAIN_MIN -0.1 0 0.1\nDOMAIN_MAX 1 2 1.5\n{PLAIN}',
        f"LUT_3D_SIZE 3\nLUT_3D_INPUT_RANGE -0.1 1.5\n{ROWS}",
        f"LUT_1D_SIZE 3\nLUT_1D_INPUT_RANGE 0 2\nLUT_3D_SIZE 3\nLUT_3D_INPUT_RANGE 0 1\n{CURVE}{ROWS}",
        f"LUT_1D_SIZE 3\nDOMAIN_MIN 0 0 0\nDOMAIN_MAX 2 2 2\n{CURVE}",
    ],
)
def test_each_form_gives_what_opencolorio_gives(tmp_path, text):
    ours, theirs = read(tmp_path, text), COLOURS.astype(np.float32)
    transform = ocio.FileTransform(str(tmp_path / "x.cube"), interpolation=ocio.INTERP_BEST)
    ocio.Config.CreateRaw().getProcessor(transform).getDefaultCPUProcessor().applyRGB(theirs)
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", " # a note\n\n").replace(" ", "\t"),
        "\ufeff" + PLAIN.lower().replace("\n", "\r"),
        b'# \xa9 2020\nTITLE "\xe9t\xe9"\nMADE_BY someone\n' + PLAIN.encode(),
    ],
)
def test_other_spellings_give_the_same(tmp_path, content):
    np.testing.assert_array_equal(read(tmp_path, content), read(tmp_path, PLAIN))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (PLAIN[:-21], "26 rows of numbers, but its size calls for 27"),
        (PLAIN.replace(".", ","), "line 2: .* decimal points"),
        (PLAIN + "nan 0 0\n", "line 29"),
        (PLAIN.replace("SIZE 3", "SIZE 256"), "from 2 to 129"),
        (f"DOMAIN_MIN 1 1 1\n{PLAIN}", "must end above its start"),
        ("<html>", "not a .cube LUT"),
    ],
)
def test_a_faulty_cube_is_refused_with_the_cause(tmp_path, text, words):
    with pytest.raises(hdrtv.InputError, match=words):
        read(tmp_path, text)


def legal(signal):
    return (64 + 876 * signal) / 1023


def full(codes):
    return ((1023 * codes - 64) / 876).clip(0, 1)


def down(pq):
    return renderings.soft_clip(nits(pq))


@pytest.mark.parametrize(
    ("function", "header", "options"),
    [
        (direct_pq, "", {}),
        (lambda codes: legal(direct_pq(full(codes))), "", {"lut_range": "legal"}),
        (lambda rgb: legal(direct_pq(rgb)), "LUT_OUT_VIDEO_RANGE\n", {}),
        (lambda rgb: colour.models.eotf_inverse_BT2100_HLG(nits(direct_pq(rgb)) + 1e-9), "", {"lut_transfer": "hlg"}),
    ],
)
def test_a_cube_from_sdr_to_hdr_is_a_look(tmp_path, function, header, options):
    cube, rgb = (
        renderings.write_cube(tmp_path / "up.CUBE.cube", function, header=header),
        0.1 + 0.8 * real_picture()[::4, ::4],
    )
    assert np.abs(hdrtv.Converter(look=cube, **options).convert(rgb) - direct_pq(rgb)).max() < 1.5 * CODE


def test_our_own_exports_are_read_back(tmp_path):
    hdrtv.export("youtube", tmp_path / "youtube.cube")
    hdrtv.export("kunet-fast", tmp_path / "default.cube")
    rgb = real_picture()[::4, ::4]
    for name, expected in (("youtube", hdrtv.Converter(look="youtube").convert(rgb)), ("default", to_pq(rgb, share=1))):
        assert (
            np.mean(np.abs(hdrtv.Converter(look=tmp_path / f"{name}.cube").convert(rgb) - expected) < 2 * CODE) > 0.99
        )


@pytest.mark.parametrize(
    ("name", "function", "use", "options", "words"),
    [
        ("x", direct_pq, "down", {}, "runs from SDR to HDR; give it to convert --look"),
        ("x", down, "up", {}, "runs from HDR to SDR; .* --down-lut"),
        ("x", lambda codes: legal(down(full(codes))), "down", {}, "as legal range does"),
        ("x", lambda codes: legal(down(full(codes))), "down", {"lut_range": "full"}, "as legal range does"),
        ("x", lambda codes: down(full(codes)), "down", {}, "legal-to-full"),
        ("x", down, "down", {"lut_range": "legal"}, "is full range"),
        ("x", direct_pq, "up", {"lut_range": "legal"}, "is full range"),
        ("x", lambda codes: legal(direct_pq(full(codes))), "up", {}, "as legal range does"),
        ("x", lambda rgb: 0.6 - direct_pq(rgb), "up", {}, "no brighter than black"),
        ("HLG_to_709", down, "down", {}, "--lut-transfer hlg"),
    ],
)
def test_a_lut_whose_greys_say_otherwise_is_refused(tmp_path, name, function, use, options, words):
    cube = renderings.write_cube(tmp_path / f"{name}.cube", function, 17)
    with pytest.raises(hdrtv.InputError, match=words):
        hdrtv.Converter(look=cube, **options) if use == "up" else hdrtv.fit_rendering(
            tmp_path / "x.look", down_lut=cube, **options
        )
    assert [path.name for path in tmp_path.iterdir()] == [cube.name]
