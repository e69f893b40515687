"""What long-running functions pass to their `on_progress` callback."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple


class Progress(NamedTuple):
    frames_done: int
    frames_expected: int | None


OnProgress = Callable[[Progress], None]


@dataclass(frozen=True)
class TrainingProgress:
    stage: str
    done: int
    total: int
    scores: dict[str, float] | None = None  # On the held-out scenes, when they have just been measured.

    def describe_scores(self) -> str:
        listed = ", ".join(f"{name} {value:.4g}" for name, value in (self.scores or {}).items())
        return f"step {self.done} of {self.total}, held out: {listed}"

    def describe_end(self) -> str:
        if self.done < self.total:
            return f"stopped at step {self.done} of {self.total}; the same command goes on from there"
        return f"trained for {self.done} steps; pass it to hdrtv convert --model"
