"""What the tests of several methods share: the floor tracker in plain NumPy, and a noise to learn."""

import numpy as np
from scipy import signal, special

from .helpers import RATE, mixed


def tracked_floors(power, floor, s):
    """The noise floor after each frame."""
    smoothed, presence = floor, 0
    for frame in power:
        smoothed = frame + s.tracker_smoothing * (smoothed - frame)
        absent = special.expit(s.tracker_slope * (s.tracker_threshold - smoothed / floor))
        presence = 0.97 * presence + 0.03 * (1 - absent)
        creep = s.tracker_rise * floor * (presence > s.tracker_patience)
        floor = floor + s.tracker_rate * absent * (frame - floor) + creep
        yield floor


def with_buzz(clean):
    """A buzzer that swells and fades, which the floor cannot follow and the atoms must learn."""
    time = np.arange(len(clean)) / RATE
    return mixed(clean, 25) + 0.7 * clean.std() * signal.sawtooth(2 * np.pi * 700 * time) * (1 + np.sin(9 * time))
