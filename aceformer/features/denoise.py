"""The fastest oscillation of a series, its first intrinsic mode, which denoising subtracts."""

from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from aceformer.compute.device import Device, open_device
from aceformer.compute.reference.aceemd import MIN_EXTREMA
from aceformer.errors import AceformerError
from aceformer.progress import Progress, silent

METHODS = ("aceemd", "ceemdan", "none")
MEMBERS = 4
NOISE = 0.2
MAX_MEMBERS = 1000
SHORTEST = MIN_EXTREMA + 2  # a shorter series has no mode
BLOCK = 4096  # a longer series is sifted in blocks of this length,
MARGIN = 512  # of which this much at either end only overlaps the neighbour


def aceemd(
    series: ArrayLike, *, members: int = MEMBERS, noise: float = NOISE, seed: int = 0, device: str | int | None = None
) -> np.ndarray:
    """Denoise an array along its last axis with ACEEMD, and return float64 values of the same shape.

    Each denoised value depends on later samples too, so the result must not be fed to a backtest. The first and the
    last sample stay as they are.

    `members` is the number of noise series, each of which is both added and subtracted. `noise` is their size, relative
    to the standard deviation of the series' steps. `device` is as `--device`.
    """
    try:
        values = np.asarray(series, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise AceformerError(f"aceemd needs an array of numbers: {error}.") from error
    if values.ndim == 0:
        raise AceformerError("aceemd needs an array of numbers, not a single one.")
    if not np.isfinite(values).all():
        place = np.argwhere(~np.isfinite(values))[0].tolist()
        raise AceformerError(f"aceemd needs finite numbers, but the one at {place} is not. Drop or fill such values.")
    return values - whole_first_modes(values, "aceemd", open_device(device), seed, members, noise)


def first_modes(
    windows: np.ndarray,
    method: str,
    device: Device,
    seed: int,
    members: int = MEMBERS,
    noise: float = NOISE,
    progress: Progress = silent,
) -> np.ndarray:
    """The averaged first mode of each series in `windows` [W, C, n], as float32; it does not depend on the batch.

    The values should be of order one. Only CEEMDAN is slow enough to report its `progress`.
    """
    _check(method, seed, members, noise)
    if method == "none" or windows.size == 0 or windows.shape[-1] < SHORTEST:
        return np.zeros(windows.shape, np.float32)
    if method == "aceemd":
        return device.first_modes(windows, int(seed), int(members), float(noise))
    from aceformer.features import ceemdan  # EMD-signal takes seconds to import

    return ceemdan.first_modes(windows, int(seed), int(members), float(noise), progress)


def whole_first_modes(
    series: np.ndarray,
    method: str,
    device: Device,
    seed: int,
    members: int = MEMBERS,
    noise: float = NOISE,
    progress: Progress = silent,
) -> np.ndarray:
    """Like `first_modes`, in float64, for separate series [..., n] of any length, level and scale."""
    if series.size == 0:
        return np.zeros(series.shape)
    length = series.shape[-1]
    size = min(length, BLOCK)
    starts = [*range(0, length - size, BLOCK - 2 * MARGIN), length - size]
    blocks = np.stack([series[..., start : start + size] for start in starts])

    blocks = blocks - blocks[..., -1:]  # so that float32 keeps the digits that move
    scale = np.ldexp(1.0, np.frexp(np.abs(blocks).max(axis=-1, keepdims=True))[1])  # a power of two: it rounds nothing
    modes = first_modes((blocks / scale).reshape(-1, 1, size), method, device, seed, members, noise, progress)

    whole = np.empty(series.shape)
    for start, block in zip(starts, modes.reshape(blocks.shape) * scale, strict=True):
        skip = MARGIN if start else 0
        whole[..., start + skip : start + size] = block[..., skip:]
    return whole


def _check(method: str, seed: int, members: int, noise: float) -> None:
    if method not in METHODS:
        raise AceformerError(f"Unknown denoising method {method!r}. Choose from {', '.join(METHODS)}.")
    if not isinstance(seed, Integral):
        raise AceformerError(f"The seed must be a whole number, not {seed!r}.")
    if not (isinstance(members, Integral) and 1 <= members <= MAX_MEMBERS):
        raise AceformerError(f"members must be a whole number from 1 to {MAX_MEMBERS}, not {members!r}.")
    if not (isinstance(noise, Real) and 0 <= noise <= 10):
        raise AceformerError(f"noise must be a number from 0 to 10, not {noise!r}.")
