"""Fitting a look to every second `cinema` pair of the shared evaluation set, and scoring it on the others."""

import colour
import cv2
import numpy as np
from scipy.stats import spearmanr

import hdrtv
from hdrtv.color.spec import ColorSpec
from hdrtv.looks.look import read_look


def cinema_halves(shared, folder):
    names = sorted(path.name for path in (shared / "data" / "eval" / "sdr").glob("cinema-*"))
    for half in (0, 1):
        for side in ("sdr", "hdr"):
            (folder / f"half{half}" / side).mkdir(parents=True)
            for name in names[half::2]:
                (folder / f"half{half}" / side / name).symlink_to(shared / "data" / "eval" / side / name)
    return [folder / "half0", folder / "half1"]


def _sampled(path):
    picture = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
    return picture[::5, ::5, ::-1].reshape(-1, 3) / np.iinfo(picture.dtype).max


def look_scores(known, tested, folder):
    """The raw Delta E ITP with the look, and how its deviation ranks errors, of pixels and of pictures."""
    folder.mkdir()
    hdrtv.fit(known / "sdr", known / "hdr", folder / "show.look")
    hdrtv.convert(tested / "sdr", folder / "out", look=folder / "show.look")
    look = read_look(folder / "show.look")
    errors = []
    deviations = []
    for path in sorted((tested / "sdr").iterdir()):
        pair = (colour.models.eotf_ST2084(_sampled(each / path.name)) for each in (folder / "out", tested / "hdr"))
        errors.append(colour.difference.delta_E_ITP(*map(colour.RGB_to_ICtCp, pair)))
        deviations.append(look.deviation_at(_sampled(path), ColorSpec()))
    by_picture = [[each.mean() for each in rows] for rows in (errors, deviations)]
    ranks = spearmanr(np.concatenate(errors), np.concatenate(deviations))[0], spearmanr(*by_picture)[0]
    return np.mean(by_picture[0]), ranks
