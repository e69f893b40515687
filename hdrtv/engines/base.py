"""What every engine does."""

from typing import Protocol

import numpy as np

from hdrtv.frames import FrameBatch, FrameLight
from hdrtv.models.table import Baked


class Engine(Protocol):
    """The two stages of a conversion, for one model and one frame size. No result depends on earlier frames."""

    name: str
    batch_size: int  # How many frames it likes at a time. It takes any number.

    def analyse(self, batch: FrameBatch) -> np.ndarray:
        """Each frame's four fields, and then its thumbnail's two guide channels: (N, 6, h, w) in float32."""

    def apply(self, batch: FrameBatch, fields: np.ndarray, baked: Baked) -> tuple[FrameBatch, list[FrameLight]]:
        """The frames in the engine's output format. Only the first four channels of `fields` are read."""

    def slow_frame_seconds(self) -> float | None:
        """An estimate, from an engine so slow that users should hear of it before it starts."""

    def interrupt(self) -> None:
        """From any thread: make long work end soon, with an error. The engine is of no use afterwards."""

    def close(self) -> None: ...
