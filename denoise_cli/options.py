"""What a user can ask of the sound, checked once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from os import PathLike
from typing import Any

from .dictionary.file import Dictionary, load
from .errors import DenoiseError, UsageError, unknown
from .limits import MAX_CHANNELS, MAX_RATE, MIN_RATE
from .methods import default_for, method_class
from .methods.base import Method, Spread, depth_of
from .samples import checked, columns
from .spans import Span, span_from_pair

VOICES = "all", "main"
MUSIC_MODES = ("auto", "keep", "remove")
_TRUE_PEAK = -1.0  # dBTP, unless the user says otherwise


@dataclass(kw_only=True)
class Options:
    """The keywords of `enhance` and `Enhancer`.

    Attributes:
        method: A name from `denoise info`. The default is "studio"; with `dictionaries`, the method that takes them.
        preset: "tuned", or "paper" for the methods that have one.
        strength: Under 1 keeps more of both speech and noise, and over 1 removes more. It is short for the
            setting of that name, which the methods with a network have.
        settings: Changes to the method's settings, by name.
        dictionaries: Files from `denoise train-dict`, to use in place of the shipped ones.
        max_reduction: The most that anything is turned down, in dB. The default is the method's own.
        noise: A sample of the noise alone, at any level. One with as many channels as the stream
            teaches each channel its own noise.
        noise_rate: The sample's rate, if it is not the recording's.
        voices: "all" keeps every voice. "main" keeps the nearest, and removes talkers behind it.
        dereverb: Remove the room's reverberation too.
        dereverb_amount: Remove this share of it, from 0 to 1. `dereverb` is 1.
        music: "auto" leaves alone music that plays by itself, "keep" also keeps it under speech, and "remove" takes
            it for noise. The default is "auto" for "studio" unless it is `live`, and otherwise "remove".
        link_channels: True gives every channel the same filter, and False treats each alone. By
            default, channels share a filter while they carry the same voice.
        live: Keep the method's latency within 64 ms from the first sample. Studio then uses its live weights.
        dehum: Remove mains hum, if there is any. The "paper" preset never does.
        hum: The pitch of the hum in Hz, if it is not the mains' 50 or 60.
        declip: Rebuild the peaks of a recording that was clipped.
        keep: Spans to leave as they are, each (start, end) in seconds.
        preview: Denoise and return only this span, (start, end) in seconds.
        multitrack: The channels, or the files, are the microphones of one recording: remove each speaker's bleed from
            the others. No output comes until the stream ends, and `mono` sums the tracks.
        level: Bring every speaker and passage to one loudness.
        mono: Mix the channels into one.
        channel: Return only this channel, counted from 1.
        output_rate: Change the sample rate to this.
        loudness: Set the integrated loudness to this, in LUFS. No output comes until the stream ends.
        true_peak: Keep true peaks under this, in dBTP. With `loudness`, the default is -1.
        spread: A function like `map`, such as a thread pool's, to run the work on several threads.
        ahead: How many of studio's pieces `spread` may work on between calls. Each adds a piece to the latency.
    """

    method: str | None = None
    preset: str = "tuned"
    strength: float | None = None
    settings: Mapping[str, float | str] = field(default_factory=dict)
    dictionaries: Sequence[Dictionary | PathLike[str] | str] = ()
    max_reduction: float | None = None
    noise: Any = None
    noise_rate: int | None = None
    voices: str = "all"
    dereverb: bool = False
    dereverb_amount: float | None = None
    music: str | None = None
    link_channels: bool | None = None
    live: bool = False
    dehum: bool = True
    hum: float | None = None
    declip: bool = False
    keep: Sequence[Span] = ()
    preview: Span | None = None
    multitrack: bool = False
    level: bool = False
    mono: bool = False
    channel: int | None = None
    output_rate: int | None = None
    loudness: float | None = None
    true_peak: float | None = None
    spread: Spread = map
    ahead: int = 0

    def __post_init__(self) -> None:
        self.dictionaries = self._loaded = [
            each if isinstance(each, Dictionary) else load(each) for each in self.dictionaries
        ]
        self.method = self.method or default_for([each.kind for each in self._loaded])
        self._kind = method_class(self.method, self.live)
        if self.max_reduction is not None and not self.max_reduction >= 0:
            raise UsageError(f"the maximum reduction must be 0 dB or more, not {self.max_reduction}")
        check_range("the amount of reverberation to remove", self.dereverb_amount, 0, 1)
        if self.dry and not self._kind.hears_distance:
            raise UsageError(f"{self.method} cannot remove reverberation; use studio")
        if self.voices not in VOICES:
            raise unknown("choice of voices", self.voices, VOICES)
        if self.voices == "main" and not self._kind.hears_distance:
            raise UsageError(f"{self.method} cannot tell the main voice from others; use studio")
        if self.noise is not None:
            self.check_teachable()
            self.noise = checked(columns(self.noise))
        if self.strength is not None:
            if "strength" not in self._kind.table:
                raise UsageError(f"{self.method} has no strength; limit its reduction instead, or use studio")
            self.settings = {**self.settings, "strength": self.strength}
        if self.mono and self.channel is not None:
            raise UsageError("--mono and --channel exclude each other: ask for a mix or for one channel, not both")
        if self.music not in (None, *MUSIC_MODES):
            raise unknown("choice of music", str(self.music), MUSIC_MODES)
        if self.live and self.music_mode != "remove":
            raise UsageError(f"--music {self.music} must hear 9 s ahead, so it cannot be used with --live")
        if self.live and self.level:
            raise UsageError("--level must hear 5 s ahead, so it cannot be used with --live")
        if self.multitrack and (self.live or self.channel):
            raise UsageError("--multitrack must hear all of every microphone, so it excludes --live and --channel")
        if self.hum is not None and (not self.dehum or self.preset == "paper"):
            raise UsageError("--hum needs the hum remover, which --no-dehum and --preset paper turn off")
        check_range("the hum's pitch in Hz", self.hum, 30, 1000)
        check_range("the channel", self.channel, 1, MAX_CHANNELS, whole=True)
        check_range("the output's rate in Hz", self.output_rate, MIN_RATE, MAX_RATE, whole=True)
        check_range("the loudness in LUFS", self.loudness, -60, -5)
        check_range("the true peak in dBTP", self.true_peak, -40, 0)
        self.keep = [span_from_pair("each span in the list to keep", span) for span in self.keep]
        self.preview = None if self.preview is None else span_from_pair("the preview", self.preview)

    @property
    def dry(self) -> float:
        """The share of the room that is to go."""
        return float(self.dereverb if self.dereverb_amount is None else self.dereverb_amount)

    @property
    def music_mode(self) -> str:
        """Only studio waits long enough anyway to tell music from noise."""
        return self.music or ("auto" if self.method == "studio" and not self.live else "remove")

    @property
    def depth(self) -> float:
        """The share of what could be removed that `max_reduction` lets go."""
        return 1.0 if self.max_reduction is None else depth_of(self.max_reduction)

    @property
    def sets_level(self) -> bool:
        """Whether any finishing stage is asked to change the level."""
        return self.level or self.loudness is not None or self.true_peak is not None

    @property
    def ceiling(self) -> float:
        """The highest true peak that `loudness` or `true_peak` lets through."""
        return 10 ** ((_TRUE_PEAK if self.true_peak is None else self.true_peak) / 20)

    def output_shape(self, rate: int, channels: int) -> tuple[int, int]:
        """The output's rate and channel count, for an input with these."""
        if (self.channel or 1) > channels:
            raise DenoiseError(f"there is no channel {self.channel}; the recording has {channels}")
        return int(self.output_rate or rate), 1 if self.mono or self.channel else channels

    def check_teachable(self) -> None:
        if not self._kind.teachable:
            raise UsageError(f"{self.method} cannot learn from a noise sample; use studio or an nmf- method")

    def build_method(self, rate: int) -> Method:
        return self._kind(rate, self.preset, self.settings, self._loaded)


def check_range(name: str, value: float | None, low: float, high: float, whole: bool = False) -> None:
    if value is not None and not (isinstance(value, Integral if whole else Real) and low <= value <= high):
        kind = "a whole number" if whole else "a number"
        raise UsageError(f"{name} must be {kind} from {low} to {high}, not {value!r}")
