"""Where a training run stands after an epoch: enough to go on as if it had never stopped."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from aceformer.compute.engine import State
from aceformer.config.model import Settings
from aceformer.errors import AceformerError
from aceformer.features.scaler import arrays
from aceformer.market.bars import Bars
from aceformer.model.model import Model, Training
from aceformer.storage import container, migrations
from aceformer.storage.files import write_atomically

KIND = "training checkpoint"
FORMAT = 2


@dataclass(frozen=True)
class Checkpoint:
    """A training run after one of its epochs, which `--resume` goes on from."""

    state: State
    average: np.ndarray  # the running average of the weights, which is what gets validated
    best: np.ndarray  # that average at the best epoch
    record: Training

    def write(self, path: Path, stamp: dict) -> None:
        state = self.state
        header = {"stamp": stamp, "step": state.step, "record": asdict(self.record)}
        vectors = np.stack([state.weights, state.first_moment, state.second_moment, self.average, self.best])
        write_atomically(path, container.pack(KIND, FORMAT, header, {"vectors": vectors}))

    @classmethod
    def read(cls, path: Path, stamp: dict) -> "Checkpoint":
        found, stored = container.read(path, KIND, FORMAT)
        if (header := migrations.training_checkpoint(found)) is None:
            raise AceformerError(f"{path} is from an older network. Leave out --resume to start afresh.")
        if changed := [name for name, value in stamp.items() if header["stamp"].get(name) != value]:
            raise AceformerError(
                f"{path} is from a run with other {', '.join(changed).replace('_', ' ')}. Give the same file and "
                "options as then, or leave out --resume to start afresh."
            )
        weights, first, second, average, best = stored["vectors"]
        return cls(State(weights, first, second, header["step"]), average, best, Training(**header["record"]))


def fingerprint(instruments: Sequence[Bars], settings: Settings, base: Model | None) -> dict:
    """What must be the same for a checkpoint to belong to a run."""
    prices, events = hashlib.sha256(), hashlib.sha256()
    for bars in instruments:
        for part in arrays(bars, tuple(name for name in bars.table.columns.tolist() if name != "spread")):
            prices.update(part.tobytes())
        if bars.events is not None:
            events.update(bars.events.times.tobytes() + "\n".join(bars.events.names).encode())
    hashes = {"training bars": prices.hexdigest(), "events": events.hexdigest()}
    return hashes | {"starting weights": base.digest() if base else None} | settings.flat()
