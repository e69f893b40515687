"""What the user has said about how a source is to be read."""

from dataclasses import dataclass
from fractions import Fraction

from hdrtv.color.spec import Matrix, Primaries, Transfer
from hdrtv.options import ColorOptions, SourceOptions, parse_rate, parse_seconds


@dataclass(frozen=True)
class Reading:
    """The source options, parsed. Colour values replace the source's tags. `start` is seconds into the file."""

    matrix: Matrix | None = None
    primaries: Primaries | None = None
    transfer: Transfer | None = None
    full_range: bool | None = None
    deinterlace: bool | None = None
    start: Fraction | None = None
    duration: Fraction | None = None
    fps: Fraction | None = None
    salvage: bool = False
    for_measuring: bool = False  # Accept HDR, and take untagged pictures of more than 8 bits as PQ BT.2020.

    @classmethod
    def of(cls, options: ColorOptions) -> "Reading":
        told = SourceOptions.model_construct(**options.part(SourceOptions))
        return cls(
            matrix=Matrix(told.source_matrix) if told.source_matrix else None,
            primaries=Primaries(told.source_primaries) if told.source_primaries else None,
            transfer=Transfer(told.source_transfer) if told.source_transfer else None,
            full_range=told.source_range == "full" if told.source_range else None,
            deinterlace={"on": True, "off": False}.get(told.deinterlace),
            start=None if told.start is None else parse_seconds(told.start),
            duration=None if told.duration is None else parse_seconds(told.duration),
            fps=None if told.fps is None else parse_rate(told.fps),
            salvage=told.salvage,
        )

    @property
    def subject(self) -> str:
        """What notices call the file."""
        return "the file" if self.for_measuring else "the source"

    @property
    def is_excerpt(self) -> bool:
        return bool(self.start or self.duration)
