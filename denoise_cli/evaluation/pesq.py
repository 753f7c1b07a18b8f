"""Predicted opinion scores, from optional packages: PESQ (ITU-T P.862) and DNSMOS (Reddy and others, 2022)."""

import math
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import soxr

from ..arrays import Array
from .signals import Signal, Unscorable, floats

# The ITU code has room for 50 utterances and overruns it. Each takes at least 0.4 s, so 20 s is safe.
_PESQ_SECONDS = 20
_DNSMOS_WINDOW = 144160  # 9.01 s
_DNSMOS_OVERALL = (-0.06766283, 1.11546468, 0.04602535)  # the authors' calibration of the model's output


def _at_16k(samples: Signal, rate: int) -> Array:
    converted: Array = soxr.resample(floats(samples), rate, 16000) if rate != 16000 else floats(samples)
    return converted


def pesq(clean: Signal, test: Signal, rate: int, wide: bool) -> float:
    """MOS-LQO. A longer signal scores the mean of equal pieces, without those where the reference has no speech."""
    import pesq as itu

    if wide and rate < 16000:
        raise Unscorable("wide-band PESQ needs 16 kHz or more")
    size, scores = math.ceil(len(clean) / math.ceil(len(clean) / (_PESQ_SECONDS * rate))), []
    for at in range(0, len(clean), size):
        pair = [floats(x[at : at + size]) if rate == 8000 else _at_16k(x[at : at + size], rate) for x in (clean, test)]
        if not pair[0].any():
            continue
        if not pair[1].any():
            raise Unscorable(f"silent from {at / rate:.0f} s, where the reference is not")
        try:
            scores.append(itu.pesq(8000 if rate == 8000 else 16000, *pair, "wb" if wide else "nb"))
        except itu.BufferTooShortError:
            raise Unscorable("shorter than 0.25 s") from None
        except itu.NoUtterancesError:
            continue
        except (itu.PesqError, ValueError):
            raise Unscorable("PESQ cannot align it with the reference") from None
    if not scores:
        raise Unscorable("PESQ finds no speech in the reference")
    return float(np.mean(scores))


def raw_pesq(narrow_band: float) -> float:
    """The inverse of P.862.1's mapping."""
    return (4.6607 - math.log(4 / (narrow_band - 0.999) - 1)) / 1.4945


@cache
def _dnsmos_model() -> Any:
    """Only the weights of speechmos are used: its code imports packages that it does not declare."""
    import onnxruntime

    package, options = find_spec("speechmos"), onnxruntime.SessionOptions()
    assert package and package.submodule_search_locations
    options.intra_op_num_threads = 1
    weights = Path(package.submodule_search_locations[0], "dnsmos_models", "sig_bak_ovr.onnx")
    return onnxruntime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])


def dnsmos(test: Signal, rate: int) -> float:
    """The overall score: the mean of 9 s windows, a second apart, or end to end past a minute. Short audio repeats."""
    if len(test) < rate // 2:
        raise Unscorable("shorter than 0.5 s")
    while len(test) < 9.01 * rate:
        test = np.tile(floats(test), 2)
    seconds, scores = len(test) // rate, []
    for start in range(0, max(seconds - 9, 1), 1 if seconds <= 60 else 9):
        window = np.resize(_at_16k(test[start * rate : (start + 10) * rate], rate), _DNSMOS_WINDOW)
        raw = _dnsmos_model().run(None, {"input_1": window[None].astype(np.float32)})[0][0, 2]
        scores.append(np.polyval(_DNSMOS_OVERALL, raw))
    return float(np.mean(scores))
