"""A look: one show's own grade, as `hdrtv fit` learned it, and how sure that is of each colour."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from hdrtv.color.gamut import luminance
from hdrtv.color.lut import tetrahedral
from hdrtv.color.spec import ColorSpec
from hdrtv.color.transfer import as_bt709, pq_to_nits
from hdrtv.files.archive import reading_archive, write_archive
from hdrtv.models import itu

FORMAT = "hdrtv-look"
FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 64 << 20
GUESS_DELTA_E = 12.0  # A colour whose predicted deviation is larger counts as a guess.


@dataclass(frozen=True, eq=False)
class Look:
    """Tables (side, side, side, C), indexed by the square roots of BT.709 R', G' and B'."""

    pq: np.ndarray  # C = 3: PQ BT.2020. Far from any colour that was seen, it is the default colour map.
    trust: np.ndarray  # C = 1: from 0 where it is that default, to 1 where it was learned.
    deviation: np.ndarray  # C = 1: the expected error, as Delta E ITP.
    facts: dict[str, Any]

    def nits_at(self, rgb: np.ndarray, source: ColorSpec) -> np.ndarray:
        """Linear BT.2020 for R'G'B' (..., 3). What a source has beyond BT.709 is added back as it was."""
        inside = as_bt709(rgb, source)
        nits, plain = pq_to_nits(tetrahedral(self.pq, np.sqrt(inside))), itu.direct(inside, ColorSpec())
        gain = (luminance(nits) / luminance(plain).clip(1e-9, None))[..., None]
        return (nits + gain * (itu.direct(rgb, source) - plain)).clip(0, None)

    def trust_at(self, rgb: np.ndarray, source: ColorSpec) -> np.ndarray:
        return tetrahedral(self.trust, np.sqrt(as_bt709(rgb, source)))[..., 0]

    def deviation_at(self, rgb: np.ndarray, source: ColorSpec) -> np.ndarray:
        """At the nearest node, which is quick enough for every frame."""
        nodes = (np.sqrt(as_bt709(rgb, source)) * (len(self.deviation) - 1) + 0.5).astype(np.intp)
        return self.deviation[nodes[..., 0], nodes[..., 1], nodes[..., 2], 0]

    def write(self, file: BinaryIO) -> None:
        tables = {name: getattr(self, name).astype(np.float32) for name in ("pq", "trust", "deviation")}
        write_archive(file, FORMAT, FORMAT_VERSION, {"facts": self.facts}, tables)


def read_look(path: Path) -> Look:
    with reading_archive(path, "a look from hdrtv fit", FORMAT, FORMAT_VERSION, MAX_UNPACKED_BYTES) as (about, archive):
        tables = [archive[name].astype(np.float32) for name in ("pq", "trust", "deviation")]
        for table, channels in zip(tables, (3, 1, 1), strict=True):
            if table.shape != (*[max(2, len(tables[0]))] * 3, channels) or not np.isfinite(table).all():
                raise ValueError(table.shape)
        if not (about["facts"].get("peak_nits", 0) >= 0 and min(each.min() for each in tables[1:]) >= 0):
            raise ValueError(about["facts"])
        return Look(tables[0], tables[1], tables[2], about["facts"])
