"""The cost of each stage for a 16 ms frame at 16 kHz, beside its arithmetic floor.

The floor is the stage's multiply-adds at the best rate of our matrix product, on matrices that fit the cache.
"""

import cProfile
import pstats
from functools import partial

from denoise_cli.arrays import zeros
from denoise_cli.batch.job import Options, run_job
from denoise_cli.batch.plan import Job, Target
from denoise_cli.dictionary.weights import shipped_weights
from denoise_cli.kernels.frames import multiply

from .common import arguments, fastest, table
from .speed import recording

SECONDS, BINS, BANDS, ATOMS, GROUPS = 600, 257, 128, 64, 16


def multiply_adds() -> dict[str, tuple[str, float]]:
    """For each stage, the functions that it is, and its arithmetic."""
    # Two updates of two products each, the costs and the two estimates, and some 150 steps for each band.
    separation = 6 * BANDS * ATOMS + 150 * BANDS
    layers = {name: values.size for name, values in shipped_weights("nmf-net").arrays.items() if "bias" not in name}
    network = sum(size * (1 if name in ("whole", "scatter") else GROUPS) for name, size in layers.items())
    return {
        "both FFTs": ("_raw_fft", 2 * 1.25 * 512 * 9),
        "windows, power, bands, overlap-add": (
            "cut_frames measure_power sum_bands spread_bands keep_rejected overlap_add keep_silence",
            2 * 512 + 6 * BINS,
        ),
        "separation and rule": ("online_gains", separation),
        "separation and network": ("network_gains", separation + network),
    }


def main() -> None:
    bench, product = arguments(__doc__), partial(multiply, zeros(1024, 96), zeros(96, 64), zeros(1024, 64))
    per_microsecond = 1024 * 96 * 64 / fastest({0: product}, 1000)[0] / 1e6
    job, rows = Job(recording(bench, SECONDS), Target(bench.work / "output.wav", None), None, None), []
    for method in "nmf-online", "nmf-net":
        for profile in cProfile.Profile(), cProfile.Profile():  # the first loads the kernels
            job.output.path.unlink(missing_ok=True)
            profile.runcall(run_job, job, Options({"method": method}))
        spent = [(key[2], times[2] * 16000 / SECONDS) for key, times in pstats.Stats(profile).stats.items()]
        rest = sum(time for _, time in spent)
        for stage, (functions, count) in multiply_adds().items():
            if own := sum(time for name, time in spent if name in functions.split()):
                rows.append([method, stage, f"{own:.2f}", f"{count / per_microsecond:.2f}"])
                rest -= own
        rows.append([method, "files, sample conversion, copies and Python", f"{rest:.2f}", ""])
    title = f"Microseconds a frame; a core does {per_microsecond:,.0f} multiply-adds in one"
    table(title, ["method", "stage", "measured", "floor"], rows)


if __name__ == "__main__":
    main()
