"""The registry of metrics: each one's label, what it needs, and how it is computed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec

from ..errors import UsageError, missing_extra, unknown
from . import levels, ratios
from .dnsmos import dnsmos
from .pesq import pesq, raw_pesq
from .signals import Signal, Unscorable, energy


@dataclass
class Signals:
    """One channel of a test recording and what it is compared with. Shared work is done once."""

    test: Signal
    rate: int
    reference: Signal | None = None
    mixture: Signal | None = None
    clipped_share: float = 0  # of the whole recording, before any resampling

    @cached_property
    def clean(self) -> Signal:
        if self.reference is None:
            raise Unscorable("needs --ref")
        if not energy(self.reference):
            raise Unscorable("the reference is silent")
        return self.reference

    @cached_property
    def sound(self) -> Signal:
        if not energy(self.test):
            raise Unscorable("the recording is silent")
        return self.test

    @property
    def noisy(self) -> Signal:
        if self.mixture is None:
            raise Unscorable("needs its noisy recording, from --noisy")
        return self.mixture

    @cached_property
    def bss(self) -> ratios.Bss:
        return ratios.bss_eval(self.clean, self.sound, self.mixture)

    def against_noise(self, ratio: float | None) -> float:
        if len(self.noisy) and ratio is not None:
            return ratio
        raise Unscorable("the noisy recording holds no noise")

    @cached_property
    def stoi(self) -> tuple[float, float]:
        from .intelligibility import stoi_and_estoi  # scipy.signal takes most of a second to import

        return stoi_and_estoi(self.clean, self.sound, self.rate)

    @cached_property
    def narrow_pesq(self) -> float:
        return pesq(self.clean, self.sound, self.rate, wide=False)

    @cached_property
    def levels(self) -> tuple[float, float]:
        return levels.floor_and_speech(self.sound, self.rate)


@dataclass(frozen=True)
class Metric:
    label: str
    compute: Callable[[Signals], float]
    needs: str = "ref"  # "ref", "noisy" (with a reference) or "nothing"
    extra: str | None = None
    digits: int = 2
    higher_is_better: bool = True


METRICS = {
    "snr": Metric("SNR, dB", lambda s: ratios.snr(s.clean, s.sound)),
    "seg": Metric("SEG (SNR gain), dB", lambda s: ratios.snr(s.clean, s.sound) - ratios.snr(s.clean, s.noisy), "noisy"),
    "seg_snr": Metric("Segmental SNR, dB", lambda s: ratios.segmental_snr(s.clean, s.sound, s.rate)),
    "si_sdr": Metric("SI-SDR, dB", lambda s: ratios.si_sdr(s.clean, s.sound)),
    "sdr": Metric("SDR (BSS Eval v3), dB", lambda s: s.bss.sdr),
    "sir": Metric("SIR (BSS Eval v3), dB", lambda s: s.against_noise(s.bss.sir), "noisy"),
    "sar": Metric("SAR (BSS Eval v3), dB", lambda s: s.against_noise(s.bss.sar), "noisy"),
    "stoi": Metric("STOI", lambda s: s.stoi[0], digits=3),
    "estoi": Metric("ESTOI (extended)", lambda s: s.stoi[1], digits=3),
    "pesq_wb": Metric("PESQ wide-band (P.862.2)", lambda s: pesq(s.clean, s.sound, s.rate, True), extra="pesq"),
    "pesq_nb": Metric("PESQ narrow-band (P.862.1)", lambda s: s.narrow_pesq, extra="pesq"),
    "pesq_raw": Metric("PESQ raw (P.862)", lambda s: raw_pesq(s.narrow_pesq), extra="pesq"),
    "dnsmos": Metric("DNSMOS overall (P.835)", lambda s: dnsmos(s.sound, s.rate), "nothing", "dnsmos"),
    "noise_floor": Metric("Noise floor, dBFS", lambda s: s.levels[0], "nothing", digits=1, higher_is_better=False),
    "speech_level": Metric("Speech level, dBFS", lambda s: s.levels[1], "nothing", digits=1),
    "clipping": Metric(
        "Clipped samples, %", lambda s: 100 * s.clipped_share, "nothing", digits=3, higher_is_better=False
    ),
}
_MODULES = {"pesq": ("pesq",), "dnsmos": ("speechmos", "onnx", "onnxruntime")}


def _installed(metric: Metric) -> bool:
    return all(find_spec(module) for module in _MODULES.get(metric.extra or "", ()))


def choose(asked: Sequence[str], required: Sequence[str], has_reference: bool, has_noisy: bool) -> list[str]:
    """The metrics named, or else all that the inputs allow."""
    for name in (*asked, *required):
        if name not in METRICS:
            raise unknown("metric", name, METRICS)
        if not _installed(METRICS[name]):
            raise missing_extra(name, str(METRICS[name].extra))
    possible = ("ref", "noisy")[: 1 + has_noisy] if has_reference else ("nothing",)
    if lacking := [name for name in asked if METRICS[name].needs not in ("nothing", *possible)]:
        flags = "--ref and --noisy" if METRICS[lacking[0]].needs == "noisy" else "--ref, the clean recordings"
        raise UsageError(f"{lacking[0]} needs {flags}")
    usual = [name for name, metric in METRICS.items() if metric.needs in possible and _installed(metric)]
    return list(dict.fromkeys([*(asked or usual), *required]))
