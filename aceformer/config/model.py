"""The options of the model: the network's shape, its training, and its learning online."""

import math
from dataclasses import dataclass, field
from functools import partial

from aceformer.config.kinds import FLAG, choice, count, number
from aceformer.config.option import Options, Panel, option
from aceformer.errors import AceformerError

ATTENTIONS = ("full", "relative")
ACTIVATIONS = ("gelu", "leaky-relu", "elu", "tanh", "sigmoid", "softplus")
DENOISERS = ("aceemd", "ceemdan", "none")
LARGEST_STEP = 2e12  # multiplications: about a minute on two cores, and a second on a large GPU
SEED = count(0, 2**32 - 1)

python_only = partial(option, python_only=True)


@dataclass(frozen=True, repr=False)
class Architecture(Options):
    """The network's shape."""

    PANEL = Panel.NETWORK

    window: int = option(60, "Past bars that the model sees.", count(8, 4096))
    horizon: int = option(5, "Bars ahead to forecast.", count(1, 256), panel=Panel.EVERYDAY)
    width: int = option(32, "Features per position; each stage halves it.", count(2, 512))
    feed_forward: int = python_only(64, "The width of the feed-forward layers.", count(1, 4096))
    heads: int = option(4, "Attention heads.", count(1, 64))
    kv_heads: int | None = option(None, "Key/value heads in the stages.", count(1, 64), shown="--heads")
    stages: int = option(1, "Distilling stages.", count(0, 6))
    blocks: int = option(1, "Self-attention blocks.", count(0, 16))
    sampling: int = python_only(5, "c in c·⌈ln L⌉; 0 lets every query attend.", count(0, 100))
    attention: str = option("full", "The kind of self-attention.", choice(ATTENTIONS))
    activation: str = option("gelu", f"One of {', '.join(ACTIVATIONS)}.", choice(ACTIVATIONS, "NAME"))
    dropout: float = option(0.1, "The share of units dropped in training.", number(0, 0.9))
    history: int = option(0, "Bars of long memory, read by cross attention.", count(0, 65_536))
    history_width: int = python_only(16, "Features per bar of that memory.", count(1, 128))
    history_layers: int = python_only(2, "Layers of cross attention.", count(1, 8))
    experts: int = python_only(4, "Experts in their mixture.", count(1, 16))
    active_experts: int = python_only(2, "How many of them each position takes.", count(1, 16))
    time_aware: bool = python_only(True, "Each stage adds a learned term for each position.", FLAG)
    padding: int = python_only(0, "Future positions, where there are more than the horizon needs.", count(0, 256))

    def check(self) -> None:
        if self.active_experts > self.experts:
            raise AceformerError(f"--active-experts cannot be {self.active_experts}. Give {self.experts} at most.")
        if self.width % (unit := self.heads << self.stages):
            raise AceformerError(
                f"--width {self.width} cannot be halved by --stages {self.stages} and then shared among --heads "
                f"{self.heads}. Give a width that is a multiple of {unit}, or fewer stages or heads."
            )
        if self.kv_heads and self.heads % self.kv_heads:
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


@dataclass(frozen=True, repr=False)
class Settings(Options):
    """All that decides which model a training run gives, apart from the bars and the device."""

    PANEL = Panel.TRAINING

    shape: Architecture = field(default_factory=Architecture)
    smooth: bool = python_only(True, "Smooth each window before it is denoised.", FLAG)
    denoise: str = option("aceemd", "How each window is denoised.", choice(DENOISERS))
    epochs: int | None = option(None, "Most passes over the data.", count(1, 10_000), shown="by its size")
    batch_size: int = option(64, "Windows per training step.", count(1, 8192))
    learning_rate: float = option(0.004, "AdamW's peak learning rate.", number(1e-9, 1e6))
    weight_decay: float = option(0.5, "AdamW's pull on the weights, towards zero.", number(0, 10))
    validation: float = option(0.15, "The newest share of bars, which picks the epoch.", number(0.001, 0.5))
    seed: int = option(0, "The same seed on the same device gives the same model.", SEED)
    augment: float = option(0.0, "The share of windows with columns hidden.", number(0, 1))  # above 0, clocks shift too
    keep: bool = option(False, "Keep the best epoch and its whole direction, unvalidated.", FLAG)

    def check_size(self) -> None:
        """Refuse to train with sizes that are each within their limits, and together far too large."""
        if (times := 3 * self.batch_size * self.shape.multiplications / LARGEST_STEP) > 1:
            raise AceformerError(
                f"These sizes are too large together: a training step would take {times:,.1f} times the limit of "
                f"{LARGEST_STEP:.0e} multiplications. Give a smaller --window, --width, --blocks, --history, "
                "--horizon or --batch-size."
            )


@dataclass(frozen=True, repr=False)
class Learning(Options):
    """How a model goes on learning, bar by bar."""

    PANEL = Panel.TRAINING

    learning_rate: float = option(0.001, "Of the updates as bars come; 0 turns learning off.", number(0, 1e30))
    update_every: int = option(4, "Bars between updates.", count(1, 1_000_000))
    buffer: int = option(4096, "Past windows kept to learn from.", count(1, 1_000_000))
