"""The settings of the last step of nmf-online and mt-bcs, which `kernels/usual.py` carries out."""

import numpy as np

from ..arrays import Array
from .settings import Record, Setting

# A fixed factor for each frequency offsets the usual gain, which favours a voice's loudest bands.
KNOTS = {f"contour_{hertz}": hertz for hertz in (0, 60, 150, 350, 550, 900, 1300, 2500, 3500, 8000)}
_CONTOUR = 0, 1.16, 0.7, -0.17, -1.05, -0.24, -0.13, 0.43, 0.51, 0.89

# With the paper's values, the final SNR is the prior SNR.
REFINEMENT = {
    "refine_scale": Setting(1.9, 0.01, 100.0, "Scales the final SNR, which is a product of the powers below", paper=1),
    "refine_prior": Setting(0.244, 0.0, 2.0, "Power of the prior SNR", paper=1),
    "refine_usual": Setting(0.826, 0.0, 4.0, "Power of the band's usual gain", paper=0),
    "refine_overall": Setting(0.509, 0.0, 4.0, "Power of the usual gain over all bands, which divides", paper=0),
    "usual_rate": Setting(0.00828, 0.0, 1.0, "How fast the usual gain moves, per frame"),
} | {
    name: Setting(tuned, -8.0, 8.0, f"Added to the final SNR's logarithm at {hertz} Hz", paper=0)
    for (name, hertz), tuned in zip(KNOTS.items(), _CONTOUR, strict=True)
}


def contour(settings: Record, hertz: Array) -> Array:
    """At these frequencies, by straight lines between the settings."""
    curve: Array = np.interp(hertz, list(KNOTS.values()), [settings[name] for name in KNOTS])
    return curve
