"""What a user can ask of the engine, checked once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

from ..dictionary.file import Dictionary, load
from ..errors import UsageError
from ..methods import default_for, method_class
from ..methods.base import Method, Spread
from .samples import checked, columns


@dataclass(kw_only=True)
class Options:
    """The keywords of `enhance` and `Enhancer`.

    Attributes:
        method: A name from `denoise info`. The default is "studio"; with `dictionaries`, the method that takes them.
        preset: "tuned", or "paper" for the methods that have one.
        settings: Changes to the method's settings, by name.
        dictionaries: Files from `denoise train-dict`, to use in place of the shipped ones.
        max_reduction: The most that anything is turned down, in dB. The default is the method's own.
        noise: A sample of the noise alone, at any level. One with as many channels as the stream
            teaches each channel its own noise.
        noise_rate: The sample's rate, if it is not the recording's.
        dereverb: Remove the room's reverberation too.
        link_channels: True gives every channel the same filter, and False treats each alone. By
            default, channels share a filter while they carry the same voice.
        live: Do not wait for the first second of sound, so that the latency holds from the first sample.
        spread: A function like `map`, such as a thread pool's, to run the work on several threads.
        ahead: How many of studio's pieces `spread` may work on between calls. Each adds a piece to the latency.
    """

    method: str | None = None
    preset: str = "tuned"
    settings: Mapping[str, float | str] = field(default_factory=dict)
    dictionaries: Sequence[Dictionary | PathLike[str] | str] = ()
    max_reduction: float | None = None
    noise: Any = None
    noise_rate: int | None = None
    dereverb: bool = False
    link_channels: bool | None = None
    live: bool = False
    spread: Spread = map
    ahead: int = 0

    def __post_init__(self) -> None:
        self.dictionaries = self._loaded = [
            each if isinstance(each, Dictionary) else load(each) for each in self.dictionaries
        ]
        self.method = self.method or default_for([each.kind for each in self._loaded])
        self._kind = method_class(self.method)
        if self.max_reduction is not None and not self.max_reduction >= 0:
            raise UsageError(f"the maximum reduction must be 0 dB or more, not {self.max_reduction}")
        if self.dereverb and not self._kind.dries:
            raise UsageError(f"{self.method} cannot remove reverberation; use studio")
        if self.noise is not None:
            self.check_teachable()
            self.noise = checked(columns(self.noise))

    def check_teachable(self) -> None:
        if not self._kind.teachable:
            raise UsageError(f"{self.method} cannot learn from a noise sample; use studio or an nmf- method")

    def build(self, rate: int) -> Method:
        return self._kind(rate, self.preset, self.settings, self._loaded)
