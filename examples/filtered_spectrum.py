"""Takes the hum out of a long recording, and finds the tone that it hid.

    python examples/filtered_spectrum.py

`solve` runs the same with `numpy` and `scipy` as with `tensorwire` and `tensorwire.scipy`. The
server is TENSORWIRE_ADDRESS or else a private one.
"""

import tensorwire as tw
import tensorwire.scipy

SIZE = 20_000_000
RATE = 8000.0
# scipy.signal.butter(4, 200, "highpass", fs=RATE, output="sos")
HIGH_PASS = [
    [
        0.8142545568862463,
        -1.6285091137724925,
        0.8142545568862463,
        1.0,
        -1.7259333950369407,
        0.7474473719077911,
    ],
    [1.0, -2.0, 1.0, 1.0, -1.863800492075235, 0.8870329996526946],
]


def make(xp, samples):
    """A loud hum at 50 Hz and a faint tone at 1,000 Hz, under noise."""
    turns = xp.arange(samples) * (2 * xp.pi / RATE)
    noise = xp.random.default_rng(0).standard_normal(samples)
    return 10 * xp.sin(50 * turns) + 0.1 * xp.sin(1000 * turns) + noise


def solve(xp, scipy, recording):
    """The frequencies, and the power at each."""
    filtered = scipy.signal.sosfiltfilt(HIGH_PASS, recording)
    return scipy.signal.welch(filtered, RATE, nperseg=4096)


def main():
    with tw.connect(), tw.implicit_downloads("raise"):
        frequencies, power = tw.read(*solve(tw, tw.scipy, make(tw, SIZE)))
    print(f"the strongest tone is at {frequencies[power.argmax()]:.0f} Hz")


if __name__ == "__main__":
    main()
