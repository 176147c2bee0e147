import numpy as np
import pandas as pd
import pytest
from PyEMD import CEEMDAN

from aceformer.compute.device import open_device
from aceformer.compute.reference.aceemd import noise_table, roughness
from aceformer.errors import AceformerError
from aceformer.features.denoise import BLOCK, aceemd, first_modes

pytestmark = pytest.mark.usefixtures("device")


def walks(*shape):
    return np.random.default_rng(shape).standard_normal(shape).cumsum(axis=-1)


@pytest.mark.parametrize("length", [400, BLOCK + 1, 3 * BLOCK + 17])
def test_aceemd_takes_noise_off_a_slow_wave_everywhere(length):
    wave = np.sin(np.arange(length) / 15)
    noise = 0.1 * np.random.default_rng(0).standard_normal(length)
    left = pd.Series(aceemd(wave + noise) - wave)
    assert left.std() < 0.72 * noise.std()
    assert (left.rolling(200).std() / pd.Series(noise).rolling(200).std()).max() < 0.85


def test_what_aceemd_removes_is_the_fast_tone():
    time = np.arange(400)
    fast = 0.5 * np.sin(2 * np.pi * time / 7)
    series = fast + np.sin(2 * np.pi * time / 100)
    assert np.corrcoef(series - aceemd(series), fast)[0, 1] > 0.98


def test_aceemd_keeps_the_ends_and_treats_rows_apart():
    series = walks(2, 3, 50)
    denoised = aceemd(series)
    np.testing.assert_array_equal(denoised[..., [0, -1]], series[..., [0, -1]])
    np.testing.assert_array_equal(denoised[1, 2], aceemd(series[1, 2].tolist()))
    assert not np.array_equal(denoised, aceemd(series, seed=1))


@pytest.mark.parametrize(("level", "scale"), [(1e5, 1e-3), (0, 1e-40), (0, 1e40)])
def test_aceemd_does_not_depend_on_the_level_or_the_unit(level, scale):
    series = walks(80)
    np.testing.assert_allclose((aceemd(level + scale * series) - level) / scale, aceemd(series), atol=1e-5)


def test_the_numpy_device_agrees():
    series = walks(80)
    np.testing.assert_allclose(aceemd(series, device="numpy"), aceemd(series), atol=1e-5)


@pytest.mark.parametrize("series", [[], [1.0], [1, 3, 2, 4], [5.0] * 30, np.zeros((0, 9))])
def test_a_series_with_no_mode_comes_back_as_it_is(series):
    np.testing.assert_array_equal(aceemd(series), series)


@pytest.mark.parametrize(
    ("series", "options", "message"),
    [
        ([1, 2, np.nan], {}, r"at \[2\] is not"),
        (["a"], {}, "array of numbers"),
        (3.0, {}, "not a single one"),
        ([1, 2], {"members": 0}, "members"),
        ([1, 2], {"members": 2.5}, "members"),
        ([1, 2], {"noise": np.nan}, "noise"),
        ([1, 2], {"seed": 0.5}, "seed"),
    ],
)
def test_bad_arguments_are_named(series, options, message):
    with pytest.raises(AceformerError, match=message):
        aceemd(series, **options)


def test_none_removes_nothing_and_other_methods_are_refused(device):
    assert not first_modes(walks(2, 3, 30), "none", device, 0).any()
    with pytest.raises(AceformerError, match="aceemd, ceemdan, none"):
        first_modes(walks(2, 3, 30), "wavelet", device, 0)


@pytest.mark.filterwarnings("error")
def test_ceemdan_does_not_depend_on_the_batch_and_leaves_trends_alone(device):
    windows = walks(3, 2, 40)
    windows[0] = [np.zeros(40), np.arange(40) // 8]
    reports = []
    together = first_modes(windows, "ceemdan", device, 5, progress=reports.append)
    np.testing.assert_array_equal(first_modes(windows[2:], "ceemdan", device, 5), together[2:])
    assert not together[0].any()
    assert together[2].any()
    assert reports == [1 / 3, 2 / 3, 1]


def test_ceemdan_is_that_of_emd_signal_on_the_same_noise():
    series = walks(60)
    plain = CEEMDAN(trials=8, epsilon=0.2 * roughness(series).item() / series.std(), parallel=False)
    plain.generate_noise = lambda *_: noise_table(5, 8, 1, 60)[:, 0].astype(float)
    mode = first_modes(series[None, None], "ceemdan", open_device("numpy"), 5)[0, 0]
    np.testing.assert_allclose(mode, plain.ceemdan(series, max_imf=1)[0], atol=1e-6)
