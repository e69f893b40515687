"""A look: a map from SDR colours to HDR ones, for material of one origin, and how sure that is of each colour."""

import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from hdrtv.color.gamut import convert_gamut, luminance
from hdrtv.color.lut import grid, tetrahedral
from hdrtv.color.spec import ColorSpec, Primaries
from hdrtv.color.transfer import as_bt709, pq_to_nits
from hdrtv.files.archive import reading_archive, write_archive
from hdrtv.looks.luts import Lut, LutCoding, is_cube
from hdrtv.models import itu

FORMAT = "hdrtv-look"
FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 64 << 20
CUBE_LOOK_SIDE = 33
GUESS_DELTA_E = 12.0  # A colour whose predicted deviation is larger counts as a guess.


@dataclass(frozen=True, eq=False)
class Look:
    """A look's three tables, each (side, side, side, C) and indexed by the square roots of BT.709 R', G' and B'."""

    pq: np.ndarray  # C = 3: PQ BT.2020. Far from any colour that was seen, it is the default colour map.
    trust: np.ndarray  # C = 1: from 0 where it is that default, to 1 where it was learned.
    deviation: np.ndarray  # C = 1: the expected error, as Delta E ITP.
    facts: dict[str, Any]

    def nits_at(self, rgb: np.ndarray, source: ColorSpec) -> np.ndarray:
        """Map R'G'B' (..., 3) to linear BT.2020 in nits. What a source has beyond BT.709 is added back as it was."""
        inside = as_bt709(rgb, source)
        nits = pq_to_nits(tetrahedral(self.pq, np.sqrt(inside)))
        plain = itu.direct(inside, ColorSpec())
        gain = (luminance(nits) / luminance(plain).clip(1e-9, None))[..., None]
        return (nits + gain * (itu.direct(rgb, source) - plain)).clip(0, None)

    def trust_at(self, rgb: np.ndarray, source: ColorSpec) -> np.ndarray:
        return tetrahedral(self.trust, np.sqrt(as_bt709(rgb, source)))[..., 0]

    def deviation_at(self, rgb: np.ndarray, source: ColorSpec) -> np.ndarray:
        """Give each colour's expected Delta E ITP from the nearest node, which is quick enough for every frame."""
        nodes = (np.sqrt(as_bt709(rgb, source)) * (len(self.deviation) - 1) + 0.5).astype(np.intp)
        return self.deviation[nodes[..., 0], nodes[..., 1], nodes[..., 2], 0]

    def write(self, file: BinaryIO) -> None:
        tables = {name: getattr(self, name).astype(np.float32) for name in ("pq", "trust", "deviation")}
        write_archive(file, FORMAT, FORMAT_VERSION, {"facts": self.facts}, tables)


def range_facts(pq: np.ndarray) -> dict[str, int | bool]:
    """Find the peak and the gamut that a look needs of a display, from the PQ colours (N, 3) that it should give."""
    nits = pq_to_nits(pq)
    in_p3 = convert_gamut(nits, Primaries.BT2020, Primaries.P3_D65)
    beyond_p3 = bool(np.mean(in_p3.min(1) < -0.02 * in_p3.max(1) - 0.01) > 0.002)
    return {"peak_nits": round(float(nits.max())), "beyond_p3": beyond_p3}


def _from_cube(lut: Lut) -> Look:
    """Make a look of a LUT from SDR to HDR. The LUT is taken at its word, so the look has no uncertainty."""
    lut.check_goes_up()
    pq = lut.to_pq(lut(grid(np.linspace(0, 1, CUBE_LOOK_SIDE) ** 2)))
    shape = (CUBE_LOOK_SIDE,) * 3
    return Look(pq.reshape(*shape, 3), np.ones((*shape, 1)), np.zeros((*shape, 1)), range_facts(pq))


def read_look(path: Path, coding: LutCoding | None = None) -> Look:
    if is_cube(path) and not zipfile.is_zipfile(path):
        return _from_cube(Lut.read(path, coding or LutCoding()))
    with reading_archive(path, "a look from hdrtv fit", FORMAT, FORMAT_VERSION, MAX_UNPACKED_BYTES) as (about, archive):
        tables = [archive[name].astype(np.float32) for name in ("pq", "trust", "deviation")]
        for table, channels in zip(tables, (3, 1, 1), strict=True):
            if table.shape != (*[max(2, len(tables[0]))] * 3, channels) or not np.isfinite(table).all():
                raise ValueError(table.shape)
        if not (about["facts"].get("peak_nits", 0) >= 0 and min(each.min() for each in tables[1:]) >= 0):
            raise ValueError(about["facts"])
        return Look(tables[0], tables[1], tables[2], about["facts"])
