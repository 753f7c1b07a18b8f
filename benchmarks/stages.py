"""The cost of each stage for a 16 ms frame at 16 kHz, beside its arithmetic floor.

The floor is the stage's multiply-adds at the rate that a large float32 BLAS product reaches.
"""

import cProfile
import pstats
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from denoise_cli.batch.job import Options, run_job
from denoise_cli.batch.plan import Job, Target
from denoise_cli.dictionary.file import shipped

from .common import arguments, fastest, table
from .speed import recording

SECONDS, BINS, BANDS, ATOMS, GROUPS = 600, 257, 128, 64, 16


def multiply_adds() -> dict[str, tuple[str, float]]:
    """For each stage, the functions that it is, and its arithmetic."""
    # Two updates of two products each, the costs and the two estimates, and some 150 steps for each band.
    separation = 6 * BANDS * ATOMS + 150 * BANDS
    layers = {name: values.size for name, values in shipped("nmf-net").arrays.items() if "bias" not in name}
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
    bench, square = arguments(__doc__), np.ones((1024, 1024), np.float32)
    with threadpool_limits(1):
        per_microsecond = 1024**3 / fastest({0: partial(np.matmul, square, square)}, 10)[0] / 1e6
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
    title = f"Microseconds a frame; BLAS does {per_microsecond:,.0f} multiply-adds in one"
    table(title, ["method", "stage", "measured", "floor"], rows)


if __name__ == "__main__":
    main()
