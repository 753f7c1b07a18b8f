import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf

from denoise_cli import enhance

from .helpers import BIN, DENOISE, FAST, RATE, denoise, hiss, mixed, results, snr, speech, tree, write


def test_a_tree_is_mirrored_and_only_recordings_are_inputs():
    for name in "a.wav", "sub/b.FLAC", ".hidden.wav", ".git/c.wav", "a.enhanced.wav", "sub.enhanced/d.wav":
        write(f"calls/{name}")
    Path("calls/notes.txt").write_text("not audio")
    Path("calls/sub/loop").symlink_to("..")
    assert "2 done, 0 skipped, 0 failed" in denoise("enhance", "calls/", *FAST).stderr
    assert tree("calls.enhanced") == ["a.wav", "sub/b.FLAC"]
    denoise("enhance", "calls", *FAST, "-o", "out", "--format", "aiff", "--residual", "rest", "--plot", "plots")
    assert tree("out") == tree("rest") == ["a.aiff", "sub/b.aiff"]
    assert tree("plots") == ["a.png", "sub/b.png"]


def test_earlier_outputs_are_not_inputs():
    write("in/a.wav")
    for _ in range(2):
        assert list(results("in", "-o", "in/out", "--overwrite", *FAST)) == ["a.wav"]
    denoise("enhance", "in/a.wav", *FAST)
    assert list(results("in/a.enhanced.wav", "in/a.wav", "--overwrite", *FAST)) == ["a.wav"]


def test_one_file_goes_to_a_file_or_a_folder():
    write("a.wav")
    Path("there").mkdir()
    for place in "b.flac", "there", "new/":
        denoise("enhance", "a.wav", "-o", place, *FAST)
    assert tree(".") == ["a.wav", "b.flac", "new/a.wav", "there/a.wav"]
    assert sf.info("b.flac").format == "FLAC"


def test_jobs_and_order_change_nothing_and_match_the_api():
    names = [write(f"{n}.wav", np.c_[mixed(speech(n)), speech(n)], subtype="FLOAT") for n in (2, 3, 5)]
    denoise("enhance", *names, "-j", 1, "-o", "one")
    denoise("enhance", *names[::-1], "-j", 8, "-o", "many")
    for name in names:
        assert ("one" / name).read_bytes() == ("many" / name).read_bytes()
        assert np.array_equal(sf.read("one" / name)[0], enhance(sf.read(name, dtype="float32")[0], RATE))


def test_noise_range_is_that_span_as_a_sample():
    noisy = sf.read(write("a.wav", mixed(np.r_[np.zeros(RATE), speech(2)])))[0]
    denoise("enhance", "a.wav", "--noise-range", "0.25:1", "-o", "range.wav")
    denoise("enhance", "a.wav", "--noise", write("n.flac", noisy[RATE // 4 : RATE]), "-o", "file.wav")
    assert Path("range.wav").read_bytes() == Path("file.wav").read_bytes()
    assert snr(enhance(noisy, RATE), sf.read("range.wav")[0]) < 45
    assert "after the recording ends" in denoise("enhance", "a.wav", "--noise-range", "60:70", code=1).stderr


@pytest.mark.parametrize(
    "content",
    [
        "in/a b.wav\nin/é.wav".encode(),
        '"in\\a b.wav" \r\n\r\nin\\é.wav\r\n'.encode("utf-8-sig"),
        "in\\a b.wav\r\nin\\é.wav\r\n".encode("utf-16"),
        "in/a b.wav\0in/é.wav\0".encode(),
    ],
)
def test_lists_as_people_save_them(content):
    write("in/a b.wav"), write("in/é.wav")
    Path("list.txt").write_bytes(content)
    denoise("enhance", "--files-from", "list.txt", "-o", "out", *FAST)
    assert tree("out") == ["a b.wav", "é.wav"]


def test_a_list_is_read_in_an_ascii_locale():
    Path("list").write_bytes(f"{write('é.wav')}\n".encode())
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    denoise("enhance", "--files-from", "list", "-o", "out", *FAST, env=env)
    assert tree("out") == ["é.wav"]


def test_odd_names_stay_text():
    names = ["[bold]$x$.wav", "new\nline\x1b[31m.wav", os.fsdecode(b"latin-\xe9.wav"), "x" * 251 + ".wav"]
    for name in names:
        write(Path("in", name), np.array([np.nan, 0.5] * 500), subtype="FLOAT")
    done = denoise("enhance", "in", "-o", "out", "--plot", "plots", *FAST)
    assert tree("out") == sorted(names)
    assert "[bold]$x$.wav" in done.stderr
    assert "new\\nline\\x1b[31m.wav" in done.stderr


def test_a_bad_file_fails_alone_and_outputs_are_kept():
    write("in/good.wav")
    Path("in/bad.wav").write_text("x" * 100)
    found = results("in", "missing.wav", "-o", "out", *FAST, code=1)
    assert {name: each["status"] for name, each in found.items()} == {
        "good.wav": "ok",
        "bad.wav": "failed",
        "missing.wav": "failed",
    }
    Path("out/good.wav").write_text("precious")
    assert "--overwrite" in results("in/good.wav", "-o", "out", *FAST, code=1)["good.wav"]["error"]
    assert results("in/good.wav", "-o", "out", "--skip-existing", *FAST)["good.wav"]["status"] == "skipped"
    assert Path("out/good.wav").read_text() == "precious"
    Path("out/good.wav").chmod(0o600)
    denoise("enhance", "in/good.wav", "-o", "out", "--overwrite", *FAST)
    assert sf.info("out/good.wav").frames == len(speech(2))
    assert Path("out/good.wav").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "arguments",
    [
        "in/a.wav -o in/../in/a.wav",
        "in/a.wav -o soft.wav",
        "in/a.wav -o hard.wav",
        "in -o linked",
        "in/a.wav --residual in/a.wav",
        "other/a.wav --noise in/a.wav -o in/a.wav",
        "- -o in/a.wav",
        "in other -o out",
        "in/a.wav -o x.wav --residual x.wav",
    ],
)
def test_clashes_are_caught_before_work(arguments):
    content = write("in/a.wav").read_bytes()
    write("other/a.wav")
    Path("soft.wav").symlink_to("in/a.wav")
    Path("hard.wav").hardlink_to("in/a.wav")
    Path("linked").symlink_to("in")
    before = tree(".")
    with open("in/a.wav") as stdin:
        done = denoise("enhance", *arguments.split(), "--overwrite", code=2, stdin=stdin)
    assert "never overwritten" in done.stderr or "both be written" in done.stderr
    assert (tree("."), Path("in/a.wav").read_bytes()) == (before, content)


def test_a_device_is_not_replaced():
    os.mkfifo("fifo.wav")
    assert "not a regular file" in denoise("enhance", write("a.wav"), "-o", "fifo.wav", "--overwrite", code=1).stderr


def test_no_inputs_is_an_error():
    Path("empty").mkdir()
    denoise("enhance", code=2)
    assert "empty: no audio files" in denoise("enhance", "empty", code=1).stderr
    assert "list is empty" in denoise("enhance", "--files-from", "-", code=1).stderr


@pytest.mark.parametrize("extension", ["wav", "flac", "mp3", "ogg", "aiff"])
def test_a_full_disk_leaves_the_old_output(extension):
    write("a.wav", mixed(speech(1)))
    arguments = "enhance", "a.wav", "-o", f"out.{extension}", "--overwrite", *FAST
    denoise(*arguments)
    old = Path(f"out.{extension}").read_bytes()
    for room in 2000, len(old) - 50:
        done = denoise(
            *arguments, code=1, preexec_fn=lambda room=room: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
        )
        assert f"cannot write out.{extension}: File too large" in done.stderr
        assert (tree("."), Path(f"out.{extension}").read_bytes()) == (["a.wav", f"out.{extension}"], old)


@pytest.mark.parametrize(
    ("sent", "jobs"), [(signal.SIGINT, 1), (signal.SIGINT, 2), (signal.SIGTERM, 2), (signal.SIGKILL, 2)]
)
def test_an_interrupted_run_leaves_no_part_and_resumes(sent, jobs):
    for name in "ab":
        write(f"in/{name}.wav", 0.1 * hiss(120 * RATE))
    command = [DENOISE, "enhance", "in", "-o", "out", "-j", str(jobs), "-m", "nmf-online", "--set", "iterations=200"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as run:
        while run.poll() is None and not any(path.stat().st_size > 1000 for path in Path("out").glob(".*")):
            time.sleep(0.005)
        run.send_signal(sent)
        assert b"Traceback" not in run.communicate()[1]
    assert run.returncode == (-sent if sent == signal.SIGKILL else 130)
    assert not [name for name in tree("out") if sent != signal.SIGKILL or not name.startswith(".")]
    denoise("enhance", "in", "-o", "out", "--skip-existing", *FAST)
    assert tree("out") == ["a.wav", "b.wav"]


def test_a_dask_cluster_gives_the_same_files(tmp_path):
    for n in 2, 3, 5:
        write(f"in/{n}.wav", mixed(speech(n)))
    Path("in/bad.wav").write_text("x" * 100)
    results("in", "-o", "here", code=1)
    shared = ["--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", str(tmp_path / "scheduler.json")]
    roles = [
        ["scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0"],
        *[["worker", "--nthreads", "1", "--no-nanny"]] * 2,
    ]
    cluster = [subprocess.Popen([BIN / "dask", *role, *shared], cwd="/", stderr=subprocess.DEVNULL) for role in roles]
    try:
        from distributed import Client

        with Client(scheduler_file=shared[-1], timeout=90) as client:
            client.wait_for_workers(2, timeout=90)
            address = client.scheduler.address
        found = results("in", "-o", "there", "--dask", address, code=1)
    finally:
        for process in cluster:
            process.kill()
            process.wait()
    assert found["bad.wav"]["status"] == "failed"
    assert tree("there") == tree("here")
    assert all(Path("there", name).read_bytes() == Path("here", name).read_bytes() for name in tree("here"))
