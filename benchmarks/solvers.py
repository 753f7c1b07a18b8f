"""Dictionary training, BSS Eval and DNSMOS beside the packages that do the same, on one core."""

import time
import warnings
from functools import partial

import numpy as np
import onnxruntime
import soundfile
from ksvd import ApproximateKSVD
from mir_eval.separation import bss_eval_sources
from scipy.special import kl_div
from sklearn.decomposition import NMF
from threadpoolctl import threadpool_limits

from denoise_cli.dictionary import corpus, ksvd, nmf
from denoise_cli.evaluation.dnsmos import CALIBRATION, WINDOW, dnsmos, weights_file
from denoise_cli.evaluation.ratios import bss_eval
from denoise_cli.spectral.grid import GRIDS
from denoise_cli.spectral.stft import window

from .common import Bench, arguments, fastest, joined, table


def _frames(bench: Bench, framer: corpus.Framer, count: int) -> np.ndarray:
    paths = sorted((bench.data / "train/speech").iterdir())[::20]
    recordings = (soundfile.read(path, dtype="float32", always_2d=True) for path in paths)
    batches = (
        batch for audio, rate in recordings for batch in corpus.active_frames([audio], rate, 1, framer, "speech")
    )
    return corpus.draw(batches, count, np.random.default_rng(0))


def _row(work: str, theirs: float, ours: float, their_result: float, our_result: float) -> list[str]:
    return [work, f"{theirs:.3g}", f"{ours:.3g}", f"{theirs / ours:.1f}", f"{their_result:.4g}", f"{our_result:.4g}"]


def spectral_atoms(bench: Bench) -> list[str]:
    """Ours runs without sparsity, which scikit-learn's lacks, until it is at or below the same divergence."""
    frames = _frames(bench, corpus.spectral_frames(GRIDS["tuned"], 16000), 20_000)
    frames /= frames.sum(axis=1, keepdims=True)
    model = NMF(48, init="random", solver="mu", beta_loss="kullback-leibler", max_iter=150, tol=0, random_state=0)
    began = time.perf_counter()
    activations = model.fit_transform(frames)
    theirs, target = time.perf_counter() - began, kl_div(frames, activations @ model.components_).sum(axis=1).mean()
    for iterations in range(100, 1000, 20):
        began, found = time.perf_counter(), nmf.learn_atoms(frames, 48, iterations, 0, np.random.default_rng(0))
        ours, reached = time.perf_counter() - began, kl_div(frames, found.activations @ found.atoms).sum(axis=1).mean()
        if reached <= target:
            break
    return _row("KL-NMF, 20,000 frames, 48 atoms; scikit-learn; divergence", theirs, ours, target, reached)


def waveform_atoms(bench: Bench) -> list[str]:
    signals = nmf.unit_norm(_frames(bench, corpus.waveform_frames(128, 8000, 0), 10_000) * window(128))

    def error(atoms: np.ndarray) -> float:
        chosen, weights = ksvd.sparse_codes(signals, atoms.astype(np.float32), 8)
        return float(np.sum((signals - np.einsum("ij,ijk->ik", weights, atoms[chosen])) ** 2) / len(signals))

    np.random.seed(0)
    began, model = time.perf_counter(), ApproximateKSVD(512, 10, 0, 8).fit(signals.astype(float))
    theirs = time.perf_counter() - began
    learn = partial(ksvd.learn_waveforms, signals, ksvd.overcomplete_dct(128, 512), 8, 10)
    ours = fastest({0: learn})[0]
    name = "K-SVD, 10,000 frames, 128 × 512, 10 iterations; `ksvd`; error"
    return _row(name, theirs, ours, error(model.components_), error(learn()))


def separation_ratios(bench: Bench, seconds: int) -> list[str]:
    clean, noisy = (
        joined(bench.data / "test/dns" / part)[: seconds * 16000].astype(float) for part in ("clean", "noisy")
    )
    test = np.tanh(8 * (clean + 0.3 * (noisy - clean)))
    ours = partial(bss_eval, clean, test, noisy)
    # mir_eval scores both sources, so it is charged half of its time.
    theirs = partial(bss_eval_sources, np.stack([clean, noisy - clean]), np.stack([test, noisy - test]), False)
    took = fastest({"theirs": theirs, "ours": ours}, max(30 // seconds, 2))
    name = f"SDR, SIR and SAR, {seconds} s; `mir_eval`; SDR"
    return _row(name, took["theirs"] / 2, took["ours"], theirs()[0][0], ours().sdr)


def listeners_score(bench: Bench, seconds: int) -> list[str]:
    """The peer is the way of the authors' script: the whole network for each window, here on one thread too."""
    (options := onnxruntime.SessionOptions()).intra_op_num_threads = 1
    network = onnxruntime.InferenceSession(weights_file(), options)
    test = joined(bench.data / "test/dns/noisy")[: seconds * 16000]

    def theirs() -> float:
        samples = test
        while len(samples) < WINDOW:
            samples = np.tile(samples, 2)
        windows = (samples[None, start * 16000 :][:, :WINDOW] for start in range(len(samples) // 16000 - 9))
        return np.polyval(CALIBRATION, [network.run(None, {"input_1": each})[0][0, 2] for each in windows]).mean()

    found = {}
    work = {"theirs": lambda: found.update(theirs=theirs()), "ours": lambda: found.update(ours=dnsmos(test, 16000))}
    took = fastest(work, 2)
    name = f"DNSMOS, {seconds} s; the whole network for each window; score"
    return _row(name, took["theirs"], took["ours"], found["theirs"], found["ours"])


def main() -> None:
    bench = arguments(__doc__)
    warnings.simplefilter("ignore")
    parts = {
        "dictionaries": lambda: [spectral_atoms(bench), waveform_atoms(bench)],
        "bss": lambda: [separation_ratios(bench, seconds) for seconds in (3, 60)],
        "dnsmos": lambda: [listeners_score(bench, seconds) for seconds in (3, 10, 30)],
    }
    with threadpool_limits(1):
        rows = [row for name in bench.wanted(parts) for row in parts[name]()]
    table("Solvers", ["work; peer; result", "peer, s", "ours, s", "ratio", "peer's result", "ours"], rows)


if __name__ == "__main__":
    main()
