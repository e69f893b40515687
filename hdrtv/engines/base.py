"""The interface that every engine has."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from hdrtv.analysis.maps import Maps
from hdrtv.frames import FrameBatch, FrameFormat, FrameLight
from hdrtv.models.catalog import Model
from hdrtv.models.table import Baked


class Task(NamedTuple):
    """What an engine is opened for. `threads` limits its work on the CPU."""

    model: Model
    source: FrameFormat
    output: FrameFormat
    threads: int | None = None


class Engine(Protocol):
    """The heavy work of a conversion, for one model and one frame size. No result depends on earlier frames."""

    task: Task
    kind: str  # The value of --engine that opens it.
    label: str  # For people: the kind, with its device and library.
    batch_size: int  # How many frames it prefers at a time. It takes any number.
    interrupted: bool  # If so, it must be opened anew.

    def find_graphics(self, planes: np.ndarray) -> np.ndarray:
        """Run the small network, from (C, H, W) to logits (H / 2, W / 2). Threads may call this at once."""

    def apply(
        self, batch: FrameBatch, maps: Sequence[Maps | None], tables: Sequence[Baked]
    ) -> tuple[FrameBatch, list[FrameLight]]:
        """Convert each frame with its own maps and colour table, and measure its light."""

    def slow_frame_seconds(self) -> float | None:
        """Estimate the time for a frame, if the engine is so slow that users should hear of it before it starts."""
        return None

    def interrupt(self) -> None:
        """Make long work end soon, with an error. It may be called from any thread."""
        return None

    def close(self) -> None: ...
