"""A look: a map from SDR colours to HDR ones, for material of one origin, and how sure that is of each colour."""

import zipfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from hdrtv.color import broadcast
from hdrtv.color.gamut import convert_gamut, luminance
from hdrtv.color.lut import unbiased
from hdrtv.color.spec import ColorSpec, Primaries
from hdrtv.color.transfer import as_bt709, nits_to_pq, pq_to_nits
from hdrtv.files.archive import reading_archive, write_archive
from hdrtv.looks.luts import Lut, LutCoding, is_cube
from hdrtv.looks.names import bundled_path
from hdrtv.models import itu
from hdrtv.models.highlights import NOMINAL_PEAK_NITS
from hdrtv.models.table import FINE_NODES, USUAL_NODES, Nodes
from hdrtv.notices import Notice
from hdrtv.options import BROADCAST

FORMAT = "hdrtv-look"
FORMAT_VERSION = 2
MAX_UNPACKED_BYTES = 64 << 20
# In a look that holds super-whites, a pale highlight has them in some channels while its luma is up to this far below
# white. In a vivid colour they come from subsampled chroma at an edge, and such a look would make them glare.
SUPER_WHITE_LEAD = 0.1
GUESS_DELTA_E = 12.0  # A colour whose predicted deviation is larger counts as a guess.


@dataclass(frozen=True, eq=False)
class Look:
    """A look's three tables, each (side, side, side, C), at nodes of BT.709 R'G'B'."""

    pq: np.ndarray  # C = 3: PQ BT.2020. Far from any colour that was seen, it is the default colour map.
    trust: np.ndarray  # C = 1: from 0 where it is that default, to 1 where it was learned.
    deviation: np.ndarray  # C = 1: the expected error, as Delta E ITP.
    facts: dict[str, Any]
    nodes: Nodes
    is_exact: bool = False  # Whether a down-mapping gives the SDR back. Colour bars then go through the look too.
    notices: tuple[Notice, ...] = ()

    @property
    def holds_super_whites(self) -> bool:
        return self.nodes != self.nodes.to_white()

    def nits_at(self, rgb: np.ndarray, source: ColorSpec) -> np.ndarray:
        """Map R'G'B' (..., 3) to linear BT.2020 in nits.

        What a source has beyond BT.709, or beyond the look's last node, is added at the look's gain for that colour.
        """
        inside = self._inside(rgb, source)
        nits = pq_to_nits(self.nodes.look_up(self.pq, inside))
        plain = itu.direct(inside, ColorSpec())
        gain = (luminance(nits) / luminance(plain).clip(1e-9, None))[..., None]
        return (nits + gain * (itu.direct(rgb, source) - plain)).clip(0, None)

    def trust_at(self, rgb: np.ndarray, source: ColorSpec) -> np.ndarray:
        return self.nodes.look_up(self.trust, self._inside(rgb, source))[..., 0]

    def deviation_at(self, rgb: np.ndarray, source: ColorSpec) -> np.ndarray:
        """Give each colour's expected Delta E ITP from the nearest node, which is quick enough for every frame."""
        nodes = (np.sqrt(self._inside(rgb, source)) * self.nodes.white + 0.5).astype(np.intp)
        return self.deviation[nodes[..., 0], nodes[..., 1], nodes[..., 2], 0]

    def _inside(self, rgb: np.ndarray, source: ColorSpec) -> np.ndarray:
        return as_bt709(rgb, source, float(self.nodes.signals[-1]))

    def write(self, file: BinaryIO) -> None:
        tables = {name: getattr(self, name).astype(np.float32) for name in ("pq", "trust", "deviation")}
        about = {"facts": self.facts, "white_node": self.nodes.white, "is_exact": self.is_exact}
        write_archive(file, FORMAT, FORMAT_VERSION, about, tables)


def range_facts(pq: np.ndarray) -> dict[str, int | bool]:
    """Find the peak and the gamut that a look needs of a display, from the PQ colours (N, 3) that it should give."""
    nits = pq_to_nits(pq)
    in_p3 = convert_gamut(nits, Primaries.BT2020, Primaries.P3_D65)
    beyond_p3 = bool(np.mean(in_p3.min(1) < -0.02 * in_p3.max(1) - 0.01) > 0.002)
    return {"peak_nits": round(float(nits.max())), "beyond_p3": beyond_p3}


def _without_doubt(pq: np.ndarray, nodes: Nodes, facts: dict[str, int | bool]) -> Look:
    return Look(pq.reshape(*nodes.shape, 3), np.ones((*nodes.shape, 1)), np.zeros((*nodes.shape, 1)), facts, nodes)


def _from_cube(lut: Lut) -> Look:
    """Make a look of a LUT from SDR to HDR. The LUT is taken at its word, so the look has no uncertainty."""
    lut.check_goes_up()
    nodes = FINE_NODES if lut.takes_super_whites else USUAL_NODES.to_white()
    pq = lut.to_pq(lut(nodes.colours()))
    return replace(_without_doubt(pq, nodes, range_facts(pq)), notices=lut.notices)


def centred(pq: np.ndarray, nodes: Nodes) -> np.ndarray:
    """Make an exact look's table `unbiased` below white. Above it, the inverse of a shoulder bends too sharply."""
    below = (slice(nodes.to_white().side),) * 3
    table = pq.copy()
    table[below] = unbiased(pq[below]).clip(0, 1)
    return table


def _broadcast_look() -> Look:
    pq = centred(nits_to_pq(broadcast.to_hdr(FINE_NODES.colours())).reshape(*FINE_NODES.shape, 3), FINE_NODES)
    facts = {"peak_nits": round(NOMINAL_PEAK_NITS), "beyond_p3": False}
    return replace(_without_doubt(pq, FINE_NODES, facts), is_exact=True)


def is_computed(path: Path) -> bool:
    """Tell whether a look's path stands for the bundled one that has no file."""
    return path == bundled_path(BROADCAST)


def read_look(path: Path, coding: LutCoding | None = None) -> Look:
    if is_computed(path):
        return _broadcast_look()
    if is_cube(path) and not zipfile.is_zipfile(path):
        return _from_cube(Lut.read(path, coding or LutCoding()))
    with reading_archive(path, "a look from hdrtv fit", FORMAT, FORMAT_VERSION, MAX_UNPACKED_BYTES) as (about, archive):
        tables = [archive[name].astype(np.float32) for name in ("pq", "trust", "deviation")]
        for table, channels in zip(tables, (3, 1, 1), strict=True):
            if table.shape != (*[max(2, len(tables[0]))] * 3, channels) or not np.isfinite(table).all():
                raise ValueError(table.shape)
        if not (about["facts"].get("peak_nits", 0) >= 0 and min(each.min() for each in tables[1:]) >= 0):
            raise ValueError(about["facts"])
        side = len(tables[0])
        nodes = Nodes(side, about.get("white_node", side - 1))  # Version 1 stops at white.
        if not side / 2 <= nodes.white <= side - 1:
            raise ValueError(nodes)
        return Look(tables[0], tables[1], tables[2], about["facts"], nodes, about.get("is_exact") is True)
