"""Convolution, filters, resampling and spectra. Filter design is SciPy's own, on the host."""

from tensorwire._scipy.convolution import *  # noqa: F403
from tensorwire._scipy.filtering import *  # noqa: F403
from tensorwire._scipy.resampling import *  # noqa: F403
from tensorwire._scipy.spectra import *  # noqa: F403
from tensorwire._scipy.support import lacking as _lacking
from tensorwire._scipy.windows import *  # noqa: F403

_DESIGN = """
    bessel bilinear bilinear_zpk butter buttord cheb1ord cheb2ord cheby1 cheby2 ellip ellipord firls
    firwin firwin2 freqz freqz_sos gammatone group_delay iircomb iirdesign iirfilter iirnotch
    iirpeak kaiser_atten kaiser_beta kaiserord lfiltic minimum_phase remez savgol_coeffs sos2tf
    sos2zpk sosfreqz tf2sos tf2zpk windows zpk2sos zpk2tf
""".split()  # noqa: SIM905

__getattr__ = _lacking(__name__, _DESIGN)
