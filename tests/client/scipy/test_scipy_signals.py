"""`tensorwire.scipy.signal`, `fft` and `special` against SciPy."""
# ruff: noqa: E501

import numpy as np
import pytest

from support.scipy_parity import check, table
from tensorwire import errors
from tensorwire.scipy import signal

CONVOLUTIONS = """
    signal.<convolve|correlate>(<v, u|u, v|v[:8], u[:4]|u[:4], v[:8]|x, k|k, x|x, w|cube, cube[:2, :3, :1]|x, tall>, <EXTENT>, <'auto'|'direct'|'fft'>)
    signal.<convolve|correlate>(<xp.tile(v, 30), xp.tile(v, 20)|xp.tile(x, (9, 9)), x|mask, foot|u[0], u[1]>)
    signal.<fftconvolve|oaconvolve>(<v, u|x, k|k, x|x, k[:1]|x[:1], k|x[:0], k>, <EXTENT>)
    signal.fftconvolve(<rows, k|k, rows|rows, k[:1]|rows[:1], k>, <EXTENT>, 1)
    signal.<convolve2d|correlate2d>(<x, k|k.real, x.real|x, w[:2, :3]|k, tall>, <EXTENT>, <'fill'|'fill', 2|'wrap'|'symm'>)
    signal.correlation_lags(<4|7>, <4|5|9>, <EXTENT>)
    (signal.medfilt(v<|, 5>), signal.medfilt(x, (1, 3)), signal.medfilt2d(x + 0.0))
"""
FILTERS = """
    signal.lfilter(<*design.butter(4, 0.3)|taps, 2.0|taps[:2], [2, 1, 0.5, 0.1]|[1.0], [1.0]>, <v|rows|rows, 0>)
    signal.lfilter(taps, <[1.0]|[2, 0.5]|[2, 0.5, 0.3, 0.1, 0.1]>, <rows|rows[:, :2]>, zi=<w|w[:1]>)
    signal.lfilter(np.float32([1, 2]), np.float32([1, 0.5]), rows.T, 0, k.T[:1])
    signal.sosfilt(design.butter(<2|5>, 0.3, output='sos'), <v|rows|rows, 0|cube, -2>)
    signal.sosfilt(design.butter(4, 0.3, output='sos'), cube[:, :, :3], 1, xp.ones((2, 4, 2, 3)).cumsum(2))
    (signal.lfilter_zi(<*design.butter(4, 0.3)|taps, [2, 1]>), signal.sosfilt_zi(design.cheby1(5, 1, 0.3, output='sos')))
    signal.filtfilt(<*design.butter(3, 0.3)|taps, 1>, <v|rows|rows.T, 0>, padtype=<'odd'|'even'|'constant'|None>, padlen=<None|0|50|200>)
    signal.filtfilt(*design.butter(3, 0.3), <v|rows|rows.T, 0>, method='gust', irlen=<None|20>)
    signal.sosfiltfilt(<np|xp>.asarray(design.butter(<4|5>, 0.3, output='sos')), <v|rows.T, 0>, padtype=<'odd'|None>)
    signal.detrend(<v|cube|cube, 1>, type=<'linear'|'constant'>, bp=<0|[3, 4]|500>)
"""
RESAMPLING = """
    signal.upfirdn(<taps|u|[1]>, <v|cube, axis=1>, up=<1|3>, down=<1|4>)
    signal.upfirdn(u, <v|v[:3]>, <1|3>, 2, mode=<'constant'|'symmetric'|'reflect'|'edge'|'wrap'|'smooth'|'antisymmetric'|'antireflect'|'line'>, cval=2)
    signal.resample_poly(<v|rows.T>, <1|3|4>, <1|2|7>, window=<('kaiser', 5.0)|'hann'|taps>)
    signal.resample_poly(rows, 2, 3, 1, padtype=<'mean'|'median'|'minimum'|'maximum'|'line'|'wrap'|'constant', cval=2>)
    signal.resample(<v[:8]|u|rows.T>, <1|2|4|5|8|12|13>, window=<None|'hann'>, domain=<'time'|'freq'>)
    signal.resample(x, 12, xp.arange(9.0), 1, xp.arange(9.0))
    signal.decimate(<v|rows>, <2|3>, <None|5>, <'iir'|'fir'>, zero_phase=<BOOL>)
    signal.hilbert(<v|x>, <None|1|6|131>, <0|-1>)
    signal.get_window(<'hann'|'hamm'|'boxcar'|'tri'|'flattop'|'parzen'|'lanczos'|'taylor'|'tukey'|'hann_symmetric'|4.0|'kaiser'|'none'>, <1|8|9>, <BOOL>)
    signal.get_window(<('gaussian', 2)|('chebwin', 60)|('dpss', 2)|('general cosine', [1, 2])|('taylor', 5, 40)|('poisson', None, 3)|('ggs', 1.5, 3)|('kbd', 4)>, 8, <BOOL>)
"""
SPECTRA = """
    signal.welch(<v|rows>, 8, <'hann'|('kaiser', 4)>, <16|15|None>, detrend=<'constant'|'linear'|False>, average=<'mean'|'median'>)
    signal.welch(rows.T, window=abs(taps), noverlap=<0|4|5>, nfft=<None|8|9>, return_onesided=<BOOL>, scaling=<'density'|'spectrum'>, axis=0)
    signal.csd(<v, v[::-1]|rows, v|v[:50], v>, nperseg=16, average=<'mean'|'median'>)
    (signal.coherence(v, v[::-1], nperseg=16, detrend=False), signal.periodogram(rows, 2, nfft=<None|50|128>))
    signal.spectrogram(<v|rows.T>, 4, nperseg=<16|9>, axis=0, scaling=<'density'|'spectrum'>, mode=<'psd'|'complex'|'magnitude'>)
    signal.spectrogram(v + 1j * v[::-1], nperseg=9, detrend=False, mode=<'angle'|'phase'>)
    signal.stft(<v|rows>, 4, nperseg=<16|9>, boundary=<'zeros'|'even'|'odd'|'constant'|None>, padded=<BOOL>)
    signal.stft(rows.T, nperseg=16, noverlap=11, nfft=21, detrend=<'linear'|False>, return_onesided=<BOOL>, axis=<0|-2>, scaling='psd')
"""
TRANSFORMS = """
    fft.<dct|idct|dst|idst>(x, <1|2|3|4>, <None|5, 0|12>, norm=<NORM>)
    fft.<dct|idct|dst|idst>(u[:<1|2|7>].real, <1|2|3|4>, norm=<None|'ortho'>, orthogonalize=<BOOL>)
    fft.<dctn|idctn|dstn|idstn>(cube, <1|2>, <None|(3, 8)|(-1, 2), (2, 0)|None, 1>, norm='ortho')
    fft.<fft|ifft|rfft|irfft|hfft|ihfft>(x, <None|4, 0>, norm=<NORM>, workers=2)
    fft.<fft|ifft|rfft|irfft|hfft|ihfft><2|n>(cube, <None|(3, 8)|(3, 8), (2, 0)>, norm=<NORM>)
    [fft.<next|prev>_fast_len(n, <BOOL>) for n in (0, 1, 13, 97, 1009, 10**9 + 7)]
    (fft.fftshift(x), fft.rfftfreq(5, 0.1))
    special.logsumexp(x + 0.0, <None|0>, <None|x - 4.0|2>, <BOOL>, <BOOL>)
    (special.erf(w), special.softmax(w, 0))
"""


@pytest.mark.usefixtures("session")
@pytest.mark.parametrize(
    ("line", "dtypes"), table(CONVOLUTIONS, "float64", "float32", "uint8", "int64", "complex128")
)
def test_convolutions_agree_with_scipy(line, dtypes):
    check(line, dtypes)


@pytest.mark.usefixtures("session")
@pytest.mark.parametrize(
    ("line", "dtypes"), table(FILTERS, "float64", "float32", "int64", "complex128")
)
def test_filters_agree_with_scipy(line, dtypes):
    check(line, dtypes)


@pytest.mark.usefixtures("session")
@pytest.mark.parametrize(
    ("line", "dtypes"), table(RESAMPLING, "float64", "float32", "int64", "complex128")
)
def test_changes_of_rate_agree_with_scipy(line, dtypes):
    check(line, dtypes)


@pytest.mark.usefixtures("session")
@pytest.mark.parametrize(
    ("line", "dtypes"), table(SPECTRA, "float64", "float32", "int16", "complex128")
)
def test_spectra_agree_with_scipy(line, dtypes):
    check(line, dtypes)


@pytest.mark.usefixtures("session")
@pytest.mark.parametrize(
    ("line", "dtypes"), table(TRANSFORMS, "float64", "float32", "int16", "complex64")
)
def test_transforms_agree_with_scipy(line, dtypes):
    check(line, dtypes)


def test_wide_integers_are_convolved_exactly(session):
    x = np.random.default_rng(0).integers(2**27, size=3000)
    np.testing.assert_array_equal(signal.convolve(x, x).numpy(), np.convolve(x, x))


def test_a_callback_is_refused_and_filter_design_is_scipys(session):
    for call in (
        lambda: signal.welch([1.0], detrend=abs),
        lambda: signal.resample([1.0], 2, window=abs),
    ):
        with pytest.raises(errors.SignatureError, match="no callback runs on the server"):
            call()
    assert signal.butter.__module__.startswith("scipy.signal")
    with pytest.raises(AttributeError, match=r"if scipy.signal has it, call that on array.numpy"):
        _ = signal.find_peaks
