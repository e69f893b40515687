"""Writing LUTs, and scoring looks that undo a rendering."""

import av
import colour
import cv2
import numpy as np
from scipy.stats import spearmanr

import hdrtv
from hdrtv.color.spec import ColorSpec
from hdrtv.looks.look import read_look
from hdrtv.looks.names import look_path

BT709, BT2020 = (colour.RGB_COLOURSPACES[f"ITU-R BT.{number}"] for number in (709, 2020))
BEYOND_P3 = {"gamut": "bt2020"}


def write_cube(path, function, side=33, header=""):
    """Sample a function of signals (N, 3), with colour-science's writer."""
    table = colour.LUT3D.linear_table(side)
    colour.write_LUT(colour.LUT3D(function(table.reshape(-1, 3)).reshape(table.shape), "A LUT"), str(path))
    path.write_text(header + path.read_text())
    return path


def to_709(relative_2020):
    return colour.RGB_to_RGB(relative_2020, BT2020, BT709).clip(0, 1) ** (1 / 2.4)


def soft_clip(nits):
    """A down-mapping of the kind that grading programs offer: a shoulder on each channel, with 1,000 nits at white."""
    relative = nits / 150
    return to_709(relative * (1 + relative / 44) / (1 + relative))


def camera_renderings(codes):
    """SDR and PQ from ARRI's LogC4 and its wide gamut, by one sigmoid with two peaks."""
    wide = colour.models.log_decoding_ARRILogC4(codes)
    scene = colour.RGB_to_RGB(wide, colour.RGB_COLOURSPACES["ARRI Wide Gamut 4"], BT2020).clip(0, None)
    raised = (scene / 0.18) ** 1.4
    return to_709(1.02 * raised / (raised + 8)), colour.models.eotf_inverse_ST2084(1000 * raised / (raised + 70))


def camera_codes(scene):
    wide = colour.RGB_to_RGB(scene, BT2020, colour.RGB_COLOURSPACES["ARRI Wide Gamut 4"])
    return colour.models.log_encoding_ARRILogC4(wide)


def through(look, sdr):
    """Colours (N, 3), rounded to eight bits, as hdrtv converts them with a look."""
    with hdrtv.Converter(look=look, engine="cpu", **BEYOND_P3) as converter:
        codes = np.uint8(255 * np.resize(sdr, (-(-len(sdr) // 256), 256, 3)) + 0.5)
        return converter.convert(codes).reshape(-1, 3)[: len(sdr)].astype(float)


def delta_e(pq, reference):
    pair = (colour.RGB_to_ICtCp(colour.models.eotf_ST2084(each)) for each in (pq, reference))
    return colour.difference.delta_E_ITP(*pair)


def _read(path):
    picture = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
    return picture[..., ::-1] / np.iinfo(picture.dtype).max


def family_scores(pairs, family, look, step=1):
    """The raw Delta E ITP and PSNR of a family of pairs, and how well the look's deviation ranks the errors."""
    errors = []
    psnrs = []
    deviations = []
    table = read_look(look_path(look))
    with hdrtv.Converter(look=look, engine="cpu") as converter:
        for path in sorted((pairs / "sdr").glob(f"{family}-*")):
            sdr, reference = (_read(each)[::step, ::step] for each in (path, pairs / "hdr" / path.name))
            pq = converter.convert(sdr).astype(float)
            errors.append(delta_e(pq, reference))
            psnrs.append(-10 * np.log10(np.mean((pq - reference) ** 2)))
            deviations.append(table.deviation_at(sdr, ColorSpec()))
    rank = spearmanr(*(np.concatenate([each.ravel()[::11] for each in both]) for both in (errors, deviations)))[0]
    return np.mean([each.mean() for each in errors]), np.mean(psnrs), rank


def round_trip(clip, look, down):
    """The share of a clip's unclipped pixels that come back within three codes. `down` takes PQ to SDR."""
    with av.open(str(clip)) as container:
        frames = [
            frame for number, frame in zip(range(76), container.decode(video=0), strict=False) if number % 25 == 0
        ]
    sdr = np.concatenate([frame.to_ndarray(format="rgb24")[::7, ::7].reshape(-1, 3) for frame in frames]) / 255
    sdr = sdr[(sdr.min(1) > 0) & (sdr.max(1) < 1)]
    return np.mean(np.abs(down(through(look, sdr)) - sdr).max(1) <= 3 / 255)
