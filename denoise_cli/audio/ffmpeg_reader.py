"""Reading what libsndfile cannot, through the user's ffmpeg."""

import io
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from ..arrays import Array
from ..errors import DenoiseError
from .sndfile_reader import NotForSndfile
from .source import Source, truncated
from .wav_reader import is_wav, read_header, wav_source

# Media containers only: a playlist or a concat script would make ffmpeg open other files and hosts.
_CONTAINERS = "mov,matroska,asf,avi,flv,mpeg,mpegts,ogg,aac,ac3,eac3,amr,wv,ape,mp3,flac,wav,w64,aiff,caf,nistsphere"
_LOSSLESS = ("alac", "flac", "wavpack", "ape", "wmalossless", "truehd", "pcm_")


def ffmpeg_source(path: Path, refusal: NotForSndfile, stack: ExitStack) -> Source:
    if not (shutil.which("ffmpeg") and shutil.which("ffprobe")):
        raise DenoiseError(
            f"cannot decode it ({refusal}); M4A, WebM, WMA and video need ffmpeg, which is not installed"
        )
    # By path, because an MP4 through a pipe gives no samples and no error.
    given = ["-v", "error", "-protocol_whitelist", "file", "-format_whitelist", _CONTAINERS, "-i", f"file:{path}"]
    probe = ["ffprobe", *given, "-select_streams", "a", "-show_streams", "-of", "json"]
    # A session of its own keeps Ctrl-C from ffmpeg, whose early end would look like a short file.
    quiet: dict[str, Any] = {"stdin": subprocess.DEVNULL, "start_new_session": os.name == "posix"}
    probed = subprocess.run(probe, capture_output=True, check=False, **quiet)
    if probed.returncode:
        raise DenoiseError(f"not audio, or damaged ({refusal})")
    tracks = json.loads(probed.stdout.decode(errors="replace"))["streams"]
    if not tracks:
        raise DenoiseError("it has no audio track")
    track = tracks[0]
    lossless = track.get("codec_name", "").startswith(_LOSSLESS)
    subtype = "PCM_24" if lossless and not track.get("sample_fmt", "").startswith(("u8", "s16")) else "PCM_16"

    complaints = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    command = ["ffmpeg", *given, "-map", "0:a:0", "-c:a", "pcm_f32le", "-fflags", "+bitexact", "-f", "wav", "-"]
    process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=complaints, **quiet))
    stack.callback(process.kill)
    stream = cast(io.BufferedReader, process.stdout)
    if not is_wav(start := stream.read(12)):
        raise DenoiseError("ffmpeg cannot decode its audio")
    decoded = wav_source(stream, read_header(stream, start), None)

    def decode(block: int) -> Iterator[Array]:
        count = 0
        for samples in decoded.blocks(block):
            count += len(samples)
            yield samples
        if process.wait() < 0:
            raise DenoiseError("ffmpeg was killed while it decoded the file")
        short = count < (source.frames or 0) - source.rate
        if short or refusal.malformed or process.returncode or complaints.seek(0, 2):
            source.warnings.append(truncated(count, source.rate))

    kbps = None if lossless else int(track.get("bit_rate", 0)) / 1000 or None
    source = replace(decoded, encoding=replace(decoded.encoding, subtype=subtype, kbps=kbps), decode=decode)
    source.frames = int(float(track.get("duration", 0)) * source.rate) or None
    if len(tracks) > 1:
        source.warnings.append(f"it has {len(tracks)} audio tracks; only the first was read")
    return source
