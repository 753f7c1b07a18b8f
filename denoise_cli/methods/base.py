"""What the engine needs from a method."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, NamedTuple

from ..arrays import Array
from ..dictionary.file import Dictionary
from ..errors import DenoiseError, UsageError
from ..spectral.grid import FULL_RATE
from ..spectral.stft import Framing
from .settings import Setting, resolve


class Frames(NamedTuple):
    """Consecutive frames of one channel, a row each, in the bins that the method covers."""

    spectra: Array
    power: Array


# One channel's running state: it maps the next frames to an amplitude gain for each bin.
Estimator = Callable[[Frames], Array]


class Method(ABC):
    """A method with its settings and dictionaries, ready to start on any channel of a stream.

    It sees neither files nor channels nor silence, and only the bins below `top_hz`.
    """

    table: ClassVar[Mapping[str, Setting]]
    presets: ClassVar[tuple[str, ...]] = ("tuned",)
    kinds: ClassVar[tuple[str, ...]] = ()  # of the dictionaries that it takes
    teachable: ClassVar[bool] = False  # by a sample of the noise
    lookahead: int = 0  # frames: each gain is for the frame this many before it
    max_reduction: float  # dB, unless the user says otherwise
    framing = Framing()
    top_hz: float = FULL_RATE / 2

    def __init__(
        self,
        rate: int = FULL_RATE,
        preset: str = "tuned",
        settings: Mapping[str, float | str] = {},
        dictionaries: Sequence[Dictionary] = (),
    ) -> None:
        if preset not in self.presets:
            raise UsageError(f"this method has no preset {preset!r}; it has {' and '.join(self.presets)}")
        for given in dictionaries:
            if not self.kinds:
                raise UsageError(f"{given.name}: this method takes no dictionary")
            if given.kind not in self.kinds:
                raise DenoiseError(
                    f"{given.name}: its kind is {given.kind}; this method needs one from train-dict --{self.kinds[0]}"
                )
        self.preset, self.dictionaries = preset, dictionaries
        self.settings = resolve(self.table, preset, settings)
        self.prepare(rate)

    def prepare(self, rate: int) -> None:  # noqa: B027
        """Work that all channels share. It may set `framing`, `top_hz`, `lookahead` and `max_reduction`."""

    @abstractmethod
    def start(self, opening: Frames, sample: Array | None, tell: Callable[[str], object]) -> Estimator:
        """Begin a channel.

        `opening` is its first second of sound, to seed estimates with; the estimator gets those frames
        again. `sample` is the power of the user's noise sample. `tell` passes a remark on to the user.
        """
