"""The network's shape. The command line reads its defaults, so this module imports nothing heavy."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from aceformer.errors import AceformerError

ATTENTIONS = ("full", "relative")
ACTIVATIONS = ("gelu", "leaky-relu", "elu", "tanh", "sigmoid", "softplus")
LIMITS = {
    "window": (8, 4096),
    "horizon": (1, 256),
    "padding": (0, 256),
    "width": (2, 512),
    "feed_forward": (1, 4096),
    "heads": (1, 64),
    "stages": (0, 6),
    "blocks": (0, 16),
    "sampling": (0, 100),
    "history": (0, 65_536),
    "history_width": (1, 128),
    "history_layers": (1, 8),
    "experts": (1, 16),
}


@dataclass(frozen=True)
class Architecture:
    window: int = 60  # past bars
    horizon: int = 5  # future bars
    width: int = 32  # halved by each stage
    feed_forward: int = 64
    heads: int = 4
    kv_heads: int | None = None  # of probabilistic attention; None: as many as heads
    stages: int = 1
    blocks: int = 1
    sampling: int = 5  # c in c·⌈ln L⌉; 0 lets every query attend
    attention: str = "full"
    activation: str = "gelu"
    dropout: float = 0.1
    history: int = 0  # bars that cross attention reads; 0 leaves it out
    history_width: int = 16
    history_layers: int = 2
    experts: int = 4
    active_experts: int = 2
    time_aware: bool = True  # each stage adds a learned term for each position
    padding: int = 0  # future positions, where the network has more than the horizon needs

    def __post_init__(self) -> None:
        for name, limits in LIMITS.items():
            check_count(name, getattr(self, name), *limits)
        check_count("active_experts", self.active_experts, 1, self.experts)
        check_choice("attention", self.attention, ATTENTIONS)
        check_choice("activation", self.activation, ACTIVATIONS)
        check_number("dropout", self.dropout, 0, 0.9)
        if self.width % (unit := self.heads << self.stages):
            raise AceformerError(
                f"--width {self.width} cannot be halved by --stages {self.stages} and then shared among --heads "
                f"{self.heads}. Give a width that is a multiple of {unit}, or fewer stages or heads."
            )
        if self.kv_heads is not None:
            check_count("kv_heads", self.kv_heads, 1, self.heads)
            if self.heads % self.kv_heads:
                raise AceformerError(f"--kv-heads {self.kv_heads} must divide --heads {self.heads}.")
        if self.attention == "relative" and not self.blocks:
            raise AceformerError("--attention relative acts in the self-attention blocks. Give --blocks 1 or more.")

    @property
    def steps(self) -> int:
        """The padded positions, of which the first `horizon` are forecast."""
        return max(self.horizon, self.padding)

    @property
    def length(self) -> int:
        return self.window + self.steps

    @property
    def multiplications(self) -> int:
        """Roughly, in one window's forward pass. The backward pass takes twice as many."""
        widths = [self.width >> stage for stage in range(self.stages)] + [self.width >> self.stages] * self.blocks
        layers = sum(self.length * width * (5 * width + 2 * self.feed_forward + 2 * self.length) for width in widths)
        return layers + 2 * self.history * self.history_width * self.history_layers * self.heads * self.steps

    @property
    def active_queries(self) -> int:
        """How many keys are sampled, and how many queries attend, in probabilistic attention."""
        return min(self.length, self.sampling * math.ceil(math.log(self.length)))


def check_count(name: str, value: int, least: int, most: int) -> None:
    if not (isinstance(value, Integral) and least <= value <= most):
        raise AceformerError(f"{_option(name)} cannot be {value!r}. Give a whole number from {least} to {most:,}.")


def check_number(name: str, value: float, least: float, most: float) -> None:
    if not (isinstance(value, Real) and least <= value <= most):
        raise AceformerError(f"{_option(name)} cannot be {value!r}. Give a number from {least:g} to {most:g}.")


def check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise AceformerError(f"{_option(name)} cannot be {value!r}. Choose from {', '.join(choices)}.")


def _option(name: str) -> str:
    return "--" + name.replace("_", "-")


PAPER = Architecture(window=25, horizon=5, width=64, feed_forward=256, heads=8, stages=3, blocks=2)
