"""Running jobs: on this machine's threads, or on a Dask cluster."""

import os
import threading
from collections.abc import Callable, Generator
from dataclasses import replace
from importlib.util import find_spec

from joblib import Parallel, cpu_count, delayed, parallel_config

from ..errors import DenoiseError, missing_extra
from .job import Options, run_job
from .plan import Job, Plan
from .result import Result

_CONNECT_SECONDS = 10


class _Stopped(BaseException):
    """Unwinds a job, past its handlers, so that it removes its partial output."""


def run_here(
    plan: Plan, options: Options, cores: int | None, show: Callable[[float, float], object]
) -> Generator[Result, None, None]:
    """Results as they finish. `show` gets the bytes done and the bytes in all."""
    jobs, cores = plan.jobs, cores or cpu_count()
    workers = min(cores, len(jobs))
    options = replace(options, threads=cores // workers, alone=workers == 1)
    sizes = [os.path.getsize(job.input) if os.path.isfile(job.input) else 0 for job in jobs]
    done, total, stop, running = 0.0, sum(sizes), threading.Event(), threading.Semaphore(workers)

    def work(job: Job, size: int) -> Result:
        left = 1.0

        def advance(share: float) -> None:
            nonlocal done, left
            if stop.is_set():
                raise _Stopped
            share = min(share, left)
            done, left = done + share * size, left - share
            show(done, total)

        with running:
            advance(0)
            result = run_job(job, options, advance)
            advance(1)
            return result

    try:
        # The kernels and the codecs release the GIL, and threads start at once.
        parallel = Parallel(workers, backend="threading", return_as="generator_unordered")
        yield from parallel(delayed(work)(job, size) for job, size in zip(jobs, sizes, strict=True))
    finally:
        stop.set()
        for _ in range(workers):  # threads run on after Ctrl-C; wait until they have tidied up
            running.acquire()


def run_on_dask(
    plan: Plan, options: Options, address: str, show: Callable[[float, float], object]
) -> Generator[Result, None, None]:
    """The workers must have denoise installed, and see the files at the same absolute paths."""
    if not find_spec("distributed"):
        raise missing_extra("--dask", "dask")
    from distributed import Client

    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
        client.wait_for_workers(1, timeout=6 * _CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise DenoiseError(f"{address}: no Dask scheduler with workers answers there") from error
    with client, parallel_config(backend="dask"):
        results = Parallel(-1, return_as="generator_unordered")(
            delayed(run_job)(job.absolute(), options) for job in plan.jobs
        )
        for count, result in enumerate(results, 1):
            show(count, len(plan.jobs))
            yield result
