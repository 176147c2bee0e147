"""The record of how a model was trained."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Training:
    """Entry 0 of the losses is the network that training started from."""

    bars: int
    losses: list[float | None]
    validation_losses: list[float]
    best_epoch: int
    gain: float  # of that epoch over the start, in validation loss
    factors: list[float]  # with one time frame: the `Trust` in the point and in the range
    base: str | None = None  # the name of the model that it started from
    instruments: int = 1
    # By time frame's name: its length in nanoseconds, the `Trust`, and the validation loss over the seasonal model's.
    timeframes: dict[str, dict[str, Any]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # for the user

    @property
    def epochs(self) -> int:
        return len(self.losses) - 1
