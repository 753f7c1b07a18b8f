from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile as sf
from scipy import signal

from denoise_cli import Enhancer, UsageError, enhance
from denoise_cli.arrays import zeros
from denoise_cli.dictionary.archive import SHIPPED
from denoise_cli.dictionary.weights import shipped_weights
from denoise_cli.kernels import integer
from denoise_cli.kernels.jit import kernel

from .helpers import RATE, ROUNDING_DB, denoise, hiss, level, long_speech, mixed, snr, speech, write

HOP, PIECE, MARGIN = 256, 512, 32


def by_pytorch(audio, rate, dry, main, live):
    """The whole method in float32, written for a whole recording at once."""
    torch = pytest.importorskip("torch")
    from torch.nn import functional as F

    from training.conversation import Request
    from training.studio.network import Network, top_power

    network = Network(2 if live else None).load(shipped_weights("studio-live" if live else "studio").arrays)
    request, hop = Request(torch.tensor([[dry]]), torch.tensor([[main]])), rate * 16 // 1000
    window = torch.sin(torch.pi * (torch.arange(2 * hop) + 0.5) / (2 * hop))
    padded = F.pad(torch.tensor(audio).float(), (hop, hop + -len(audio) % hop))
    spectra = torch.fft.rfft(padded.unfold(0, 2 * hop, hop) * window)
    bins, power = spectra.shape[1], spectra[:, 3:256].abs().square().sum(1) / 253

    def denoised(spectra, scales):
        heard = torch.view_as_real(F.pad(spectra, (0, 768 - bins)))[None]
        with torch.no_grad():
            low, top, _ = network(heard[:, :, :256], top_power(heard), scales[None], request)
        band = (torch.arange(max(bins - 256, 0)) // 8).clamp_max(63)
        return torch.cat((torch.view_as_complex(low)[0, :, :bins], spectra[:, 256:] * top[0][:, band]), 1)

    def in_pieces():
        kept, shares = torch.zeros_like(spectra), torch.zeros(len(spectra), 1)
        for first in range(0, max(len(spectra) - MARGIN, 1), PIECE):
            span = slice(max(first - MARGIN, 0), first + PIECE + MARGIN)
            nearby = F.max_pool1d(power[None, None, span], 63, 1, 31).log()
            nearby = F.avg_pool1d(F.pad(nearby, (15, 15), "replicate"), 31, 1)[0, 0]
            boost = (0.01 * (nearby.max() - nearby).exp()).clamp(1, 1e3)
            scale = (boost / (boost * power[span]).mean()).sqrt()[:, None]
            found = denoised(spectra[span] * scale, torch.ones(len(scale))) / scale
            inward = torch.minimum(torch.arange(len(found)), torch.arange(len(found)).flip(0))[:, None]
            share = (inward - MARGIN // 2).clamp(1e-3, MARGIN)
            kept[span] += share * found
            shares[span] += share
        return kept / shares

    def running_scales():
        mean = peak = 0
        for count, each in enumerate(power.tolist(), 1):
            mean, peak = mean + (each - mean) / min(count, 250), max(each, 0.95 * peak)
            yield np.clip(mean, peak / 12, 10 * peak) ** -0.5

    kept = denoised(spectra, torch.tensor([*running_scales()]).float()) if live else in_pieces()
    frames = torch.fft.irfft(kept) * window
    return (frames[1:, :hop] + frames[:-1, hop:]).flatten()[: len(audio)].numpy()


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize(
    ("rate", "seconds", "dry", "voices"),
    [(8000, 2, 0, "main"), (16000, 10, 0, "all"), (16000, 8.6, 0.7, "all"), (96000, 2, 0, "all")],
)
def test_it_matches_pytorch(rate, seconds, dry, voices, live, monkeypatch):
    monkeypatch.setattr("denoise_cli.stages.make_up._MOST_DB", 0)  # which is no part of the method
    noisy = mixed(long_speech(seconds, rate))
    noisy[: len(noisy) // 2] *= 0.02  # so that the levelling takes part
    wanted = by_pytorch(noisy, rate, dry, voices == "main", live)
    found = enhance(noisy, rate, dereverb_amount=dry, voices=voices, live=live, max_reduction=np.inf)
    for half in np.array_split(np.arange(len(noisy) - rate // 10), [len(noisy) // 2 - rate // 10]):
        assert level(noisy[half]) - level(wanted[half] - found[half]) > ROUNDING_DB


@kernel
def integer_product(inputs, layer, rows, out):
    integer.quantise(inputs, False, rows)
    integer.product(rows, 0, layer, 0, False, out)


@pytest.mark.parametrize("inputs", [32, 96, 352])
def test_the_integer_product_is_accurate_and_never_overflows(inputs):
    rng = np.random.default_rng(inputs)
    weights, bias = rng.normal(size=(50, inputs)).astype(np.float32), rng.normal(size=50)
    weights[0], weights[1, 2::4], weights[1, 3::4] = 1, 0, 0
    # A row that is parallel to a column gives the largest sum there can be.
    rows = np.r_[weights, -weights[:4], np.eye(inputs)[:1] * 1e6, rng.normal(size=(8, inputs))].astype(np.float32)
    out = zeros(len(rows), 96)
    integer_product(rows, integer.layer(weights, bias), integer.rows(len(rows), inputs), out)
    assert all(snr(wanted, found) > 25 for wanted, found in zip(rows @ weights.T + bias, out[:, :50], strict=True))


@kernel
def add_product(inputs, layer, rows, out):
    integer.quantise(inputs, False, rows)
    integer.product(rows, 0, layer, 0, True, out[: len(inputs)])


def test_adding_a_product_leaves_the_rows_after_it():
    """Narrow audio has 33 tokens, which is no whole number of tiles on some processors."""
    rng, rows = np.random.default_rng(0), integer.rows(9, 96)
    layer, inputs = integer.layer(rng.normal(size=(96, 96))), rng.normal(size=(9, 96)).astype(np.float32)
    add_product(inputs, layer, rows, zeros(9, 96))
    add_product(inputs[:4], layer, rows, out := zeros(9, 96))
    assert out[:4].all()
    assert not out[4:].any()


def test_it_is_the_default_unless_a_dictionary_is_given():
    noisy = mixed(speech(2))
    assert np.array_equal(enhance(noisy, RATE), enhance(noisy, RATE, "studio"))
    for name, method in ("speech.nmf", "nmf-net"), ("speech-wide.ksvd", "mt-bcs"):
        given = {"dictionaries": [SHIPPED / f"{name}.npz"]}
        assert np.array_equal(enhance(noisy, RATE, **given), enhance(noisy, RATE, method, **given))


@pytest.mark.parametrize("frames", [PIECE + MARGIN - 1, PIECE + MARGIN, PIECE + MARGIN + 1, 3 * PIECE])
def test_pieces_depend_on_neither_blocks_nor_threads(frames):
    noisy = mixed(long_speech(30, 8000))[: (frames - 1) * 128]
    noisy[100_000:103_000] = noisy[150_000:150_700] = 0
    whole, stream = enhance(noisy, 8000), Enhancer(8000)
    assert np.array_equal(np.concatenate([*map(stream.process, np.array_split(noisy, 211)), stream.flush()]), whole)
    with ThreadPoolExecutor(2) as pool:
        twice = enhance(np.c_[noisy, noisy, 0.5 * noisy], 8000, spread=pool.map, link_channels=False)
    assert np.array_equal(twice[:, :2], np.c_[whole, whole])


def test_its_latency_holds_and_a_muted_stream_flows():
    noisy, stream = mixed(long_speech(20, 8000)), Enhancer(8000, music="remove")
    noisy[1054 * 128 : 1064 * 128] = 0  # a short gap where a piece would end
    blocks = np.array_split(np.r_[noisy, np.zeros(8000)], 21 * 50)
    behind = np.cumsum([len(block) - len(stream.process(block)) for block in blocks]) / 8000
    assert 9 < behind.max() <= stream.latency < 9.5
    assert behind[-30:].max() < 0.05


def test_no_seam_shows_between_pieces():
    """The same sound, once across a seam and once in the middle of a piece."""
    clean, seam, shift = long_speech(14), PIECE * HOP, PIECE // 2 * HOP
    around = slice(seam - MARGIN * HOP, seam + MARGIN * HOP)
    noisy = mixed(clean, 10)
    across, inside = enhance(noisy, RATE), np.r_[np.zeros(shift), enhance(noisy[shift:], RATE)]
    assert snr(clean[around], across[around]) > snr(clean[around], inside[around]) - 0.5
    clean[seam - RATE : seam + RATE] = 0
    noisy = mixed(clean, 10)
    left = [level(part) for part in enhance(noisy, RATE)[seam - 12000 : seam + 12000].reshape(12, -1)]
    assert max(left) < level(noisy[around]) - 40
    assert np.abs(np.diff(left)).max() < 3


def test_a_voice_40_db_under_another_is_kept():
    loud, quiet = speech(2), 0.01 * speech(3)
    both = np.r_[loud, np.zeros(RATE // 2), quiet]
    output = enhance(both + 0.1 * quiet.std() * hiss(len(both)), RATE)
    assert abs(level(output[-len(quiet) :]) - level(quiet)) < 1


def test_a_room_is_kept_unless_it_is_to_go():
    tail = np.random.default_rng(0).normal(size=RATE // 2) * np.exp(-np.arange(RATE // 2) / RATE * 12)
    tail[: RATE // 100] = 0
    direct = speech(1)
    wet = direct + 0.7 * signal.fftconvolve(direct, tail / np.linalg.norm(tail))[: len(direct)]
    assert snr(wet, enhance(wet, RATE)) > 25
    denoise("enhance", write("wet.wav", wet, subtype="FLOAT"), "--dereverb")
    assert snr(direct, sf.read("wet.enhanced.wav")[0]) > snr(direct, wet) + 2
    with pytest.raises(UsageError, match="use studio"):
        enhance(wet, RATE, "nmf-net", dereverb=True)


def test_strength_and_the_limit_set_how_much_is_left():
    noisy = mixed(np.r_[np.zeros(RATE), speech(2)])
    pause = slice(RATE // 2)
    gentle, usual, strong = (
        enhance(noisy, RATE, settings={"strength": power}, max_reduction=np.inf) for power in (0.5, 1, 2)
    )
    assert level(gentle[pause]) - 10 > level(usual[pause]) > level(strong[pause]) + 10
    assert snr(0.999 * usual + 0.001 * noisy, enhance(noisy, RATE)) > 100


@pytest.mark.parametrize("sample_rate", [8000, 16000, 48000])
def test_a_sample_at_any_rate_and_level_is_heard(sample_rate):
    clean, noise = speech(2), hiss(2 * sample_rate, seed=3)
    noisy = mixed(clean)
    taught = enhance(noisy, RATE, noise=noise, noise_rate=sample_rate)
    alike = snr(taught, enhance(noisy, RATE, noise=1e-4 * noise, noise_rate=sample_rate))
    assert alike > max(ROUNDING_DB, snr(taught, enhance(noisy, RATE)) + 2)
    assert snr(clean, taught) > snr(clean, enhance(noisy, RATE)) - 0.5


@pytest.mark.parametrize("seconds", [0.3, 1, 1.7, 8.9])
def test_a_short_piece_of_noise_alone_is_removed(seconds):
    noise = 0.05 * hiss(int(seconds * RATE))
    assert level(enhance(noise, RATE)) < level(noise) - 30


@pytest.mark.parametrize("live", [False, True])
def test_loud_rumble_under_a_voice_is_removed(live):
    clean = speech(1)
    rumble = signal.sosfilt(signal.butter(4, 25, fs=RATE, output="sos"), hiss(len(clean)))
    assert snr(clean, enhance(clean + rumble * clean.std() / rumble.std(), RATE, live=live)) > 17


def test_a_sound_after_a_mute_is_judged_with_what_came_before():
    """Alone, so short a buzz passes for a syllable."""
    clean, count = speech(2), RATE // 4
    buzz = clean.std() * signal.sawtooth(2 * np.pi * 180 * np.arange(count) / RATE) * np.hanning(count)
    noisy = np.r_[clean + np.resize(buzz, len(clean)), np.zeros(RATE), buzz]
    assert level(enhance(noisy, RATE)[-count:]) < level(buzz) - 20
