"""The settings of the last step of nmf-online and mt-bcs, which `kernels/usual.py` carries out."""

from .settings import Setting

# With the paper's values, the final SNR is the prior SNR.
REFINEMENT = {
    "refine_scale": Setting(0.8, 0.01, 100.0, "Scales the final SNR, which is a product of the powers below", paper=1),
    "refine_prior": Setting(0.34, 0.0, 2.0, "Power of the prior SNR", paper=1),
    "refine_usual": Setting(1.18, 0.0, 4.0, "Power of the band's usual gain", paper=0),
    "refine_overall": Setting(0.672, 0.0, 4.0, "Power of the usual gain over all bands, which divides", paper=0),
    "usual_rate": Setting(0.00454, 0.0, 1.0, "How fast the usual gain moves, per frame"),
}
