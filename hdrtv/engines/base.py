"""The interface that every engine has: frames and their tables go in, and frames and their statistics come out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from hdrtv.analysis.grading import Graded
from hdrtv.analysis.measures import Measures, Needs
from hdrtv.engines.model import Model
from hdrtv.frames import FrameBatch, FrameFormat, Gpu


class Task(NamedTuple):
    """What an engine is opened for. `threads` limits its work on the CPU."""

    model: Model
    source: FrameFormat
    output: FrameFormat
    threads: int | None = None
    needs: Needs = Needs()


class Outcome(NamedTuple):
    """A batch with its converted frames and measures. Lead-in is only remembered, so it has no converted frames."""

    source: FrameBatch
    converted: FrameBatch
    measures: list[Measures]

    def part(self, frames: slice) -> "Outcome":
        source, converted = (replace(batch, frames=batch.frames[frames]) for batch in (self.source, self.converted))
        return Outcome(source, converted, self.measures[frames])


Pending = Callable[[], Outcome]


@dataclass
class Memory:
    """What an engine knows of one video's earlier frames. A picture gets a new one.

    Engines replace the state and never change it, so a shallow copy goes on from the same frames by itself.
    """

    state: object = None
    source_peak: float = 0.0  # For `Converter.stream`: the highest light of a PQ source so far, in nits.


class Engine(Protocol):
    """An engine does all the work on pixels, for one model and one frame size."""

    task: Task
    kind: str  # The value of --engine that opens it.
    label: str  # For people: the kind, with its device and library.
    batch_size: int  # How many frames it prefers at a time. It takes any number.
    interrupted: bool  # Whether `interrupt` has stopped it. If so, it must be opened anew.
    gpu: Gpu | None = None  # The GPU on which it accepts decoded frames, and leaves its P010 output.

    def begin(self, batch: FrameBatch, grades: Sequence[Graded], memory: Memory) -> Pending:
        """Start on a video's next frames, each with its own grade, and add them to the memory.

        Calling the result finishes them. Another thread may do that, in order, while later batches are begun.
        """

    def slow_frame_seconds(self) -> float | None:
        """Estimate the time for a frame, if the engine is so slow that users should hear of it before it starts."""
        return None

    def interrupt(self) -> None:
        """Make long work end soon, with an error. It may be called from any thread."""
        return None

    def close(self) -> None: ...
