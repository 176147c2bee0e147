"""The first mode by EMD-signal's CEEMDAN, with ACEEMD's number, size and source of noise series."""

from functools import lru_cache

import numpy as np
from PyEMD import CEEMDAN

from aceformer.compute.reference.aceemd import noise_table, oscillates, roughness
from aceformer.progress import Progress


def first_modes(windows: np.ndarray, seed: int, members: int, noise: float, progress: Progress) -> np.ndarray:
    """[W, C, n] -> [W, C, n], float32."""
    count, channels, length = windows.shape
    table = noise_table(seed, 2 * members, channels, length).astype(np.float64)
    decomposers = [_FixedNoiseCEEMDAN(table[:, channel]) for channel in range(channels)]
    modes = np.zeros(windows.shape, np.float32)
    for index in range(count):
        for channel, x in enumerate(windows[index].astype(np.float64)):
            if oscillates(x):
                decomposer = decomposers[channel]
                decomposer.epsilon = noise * roughness(x).item() / x.std()  # its unit is the deviation of the levels
                with np.errstate(divide="ignore", invalid="ignore"):  # its stopping test divides by the mode's samples
                    modes[index, channel] = decomposer.ceemdan(x, max_imf=1)[0]
        progress((index + 1) / count)
    return modes


class _FixedNoiseCEEMDAN(CEEMDAN):
    """Gives every series the same noise [trials, n], so that a result does not depend on the series before it."""

    def __init__(self, noise: np.ndarray) -> None:
        super().__init__(trials=len(noise), parallel=False)
        self.noise = noise
        # The library decomposes the noise again for each series, which takes most of its time.
        self._decompose = lru_cache(maxsize=2 * len(noise))(self._first_mode_and_rest)

    def generate_noise(self, scale: float, size: object) -> np.ndarray:
        return self.noise

    def emd(self, S: np.ndarray, T: np.ndarray | None = None, max_imf: int = -1) -> np.ndarray:
        return self._decompose(S.tobytes())

    def _first_mode_and_rest(self, samples: bytes) -> np.ndarray:
        series = np.frombuffer(samples).copy()
        self.EMD.emd(series, max_imf=1)
        modes, rest = self.EMD.get_imfs_and_residue()
        return np.vstack([modes.sum(axis=0), rest])  # a series without a mode gets zeros, not its trend, in first place
