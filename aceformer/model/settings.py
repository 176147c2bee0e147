"""All that decides which model a training run gives, apart from the bars and the device."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any

from aceformer.errors import AceformerError
from aceformer.model.architecture import Architecture, check_choice, check_count, check_number

DENOISERS = ("aceemd", "ceemdan", "none")
LARGEST_STEP = 2e12  # multiplications: about a minute on two cores, and a second on a large GPU


@dataclass(frozen=True)
class Settings:
    shape: Architecture = field(default_factory=Architecture)
    smooth: bool = True
    denoise: str = "aceemd"
    epochs: int | None = None  # at most; None: by the number of bars
    batch_size: int = 64
    learning_rate: float = 0.004  # at its peak
    weight_decay: float = 0.5
    validation: float = 0.15  # the share of the training bars, at their end, that picks the epoch
    seed: int = 0
    augment: float = 0.0  # the share of training windows with columns hidden; above 0, all have their clock shifted

    def __post_init__(self) -> None:
        check_choice("denoise", self.denoise, DENOISERS)
        if self.epochs is not None:
            check_count("epochs", self.epochs, 1, 10_000)
        check_count("batch_size", self.batch_size, 1, 8192)
        check_number("learning_rate", self.learning_rate, 1e-9, 1e6)
        check_number("weight_decay", self.weight_decay, 0, 10)
        check_number("validation", self.validation, 0.001, 0.5)
        check_number("augment", self.augment, 0, 1)
        check_count("seed", self.seed, 0, 2**32 - 1)

    @classmethod
    def of(cls, **options: Any) -> "Settings":
        """From flat names, the shape's among them: `Settings.of(window=25, denoise="none")`."""
        known = cls().flat()
        if unknown := options.keys() - known:
            raise AceformerError(f"Unknown setting {min(unknown)!r}. The settings are {', '.join(known)}.")
        options = {name: _plain(value) for name, value in options.items()}
        shape = {part.name: options.pop(part.name) for part in fields(Architecture) if part.name in options}
        return cls(Architecture(**shape), **options)

    def flat(self) -> dict[str, Any]:
        """The inverse of `of`."""
        values = asdict(self)
        return values.pop("shape") | values

    def check_size(self) -> None:
        """Refuse to train with sizes that are each within their limits, and together far too large."""
        if (times := 3 * self.batch_size * self.shape.multiplications / LARGEST_STEP) > 1:
            raise AceformerError(
                f"These sizes are too large together: a training step would take {times:,.1f} times the limit of "
                f"{LARGEST_STEP:.0e} multiplications. Give a smaller --window, --width, --blocks, --history, "
                "--horizon or --batch-size."
            )

    def changed(self, **options: Any) -> "Settings":
        return self.of(**self.flat() | options)


def _plain(value: Any) -> Any:
    """Words in lower case, and NumPy's numbers as Python's, which is what the kernels' arguments are packed from."""
    if isinstance(value, str):
        return value.lower()
    return value.item() if getattr(value, "shape", None) == () else value
