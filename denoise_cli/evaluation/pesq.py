"""PESQ (ITU-T P.862), from an optional package: the score that listeners would give against the reference."""

import math

import numpy as np

from .signals import Signal, Unscorable, at_rate

# The ITU code has room for 50 utterances and overruns it. Each takes at least 0.4 s, so 20 s is safe.
_PESQ_SECONDS = 20


def pesq(clean: Signal, test: Signal, rate: int, wide: bool) -> float:
    """MOS-LQO. A longer signal scores the mean of equal pieces, without those where the reference has no speech."""
    import pesq as itu

    if wide and rate < 16000:
        raise Unscorable("wide-band PESQ needs 16 kHz or more")
    own_rate = 8000 if rate == 8000 else 16000
    size, scores = math.ceil(len(clean) / math.ceil(len(clean) / (_PESQ_SECONDS * rate))), []
    for at in range(0, len(clean), size):
        pair = [at_rate(x[at : at + size], rate, own_rate) for x in (clean, test)]
        if not pair[0].any():
            continue
        if not pair[1].any():
            raise Unscorable(f"silent from {at / rate:.0f} s, where the reference is not")
        try:
            scores.append(itu.pesq(own_rate, *pair, "wb" if wide else "nb"))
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
