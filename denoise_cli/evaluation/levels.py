"""What can be said of a recording without a reference. Levels are in dB under a full-scale square wave."""

import numpy as np

from .signals import Signal, Unscorable, frame_energies


def floor_and_speech(test: Signal, rate: int) -> tuple[float, float]:
    """The level of the quietest tenth of the 30 ms frames, and of those within 20 dB of the loud ones."""
    energies = frame_energies(test, round(0.03 * rate))
    energies = energies[energies > 0]
    if len(energies) < 10:
        raise Unscorable("under 0.3 s of sound")
    quiet, loud = np.quantile(energies, [0.1, 0.95])
    return float(10 * np.log10(quiet)), float(10 * np.log10(energies[energies > loud / 100].mean()))
