"""Whisper's word error rate on VoiceBank, against its own transcript of the clean files."""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any

import soundfile
from transformers import WhisperForConditionalGeneration, WhisperProcessor, logging

from .common import Bench, arguments, table

MODEL = "openai/whisper-base"
SYSTEMS = "noisy", "studio", "studio --max-reduction 12"
_BATCH = 8


@cache
def _whisper() -> tuple[Any, Any]:
    logging.set_verbosity_error()
    model = WhisperForConditionalGeneration.from_pretrained(MODEL)
    return WhisperProcessor.from_pretrained(MODEL), model


def transcripts(bench: Bench, folder: Path) -> list[list[str]]:
    stored = bench.work / f"words-{folder.parent.name}-{folder.name}.json"
    if not stored.exists():
        (processor, model), paths, texts = _whisper(), sorted(folder.iterdir()), []
        for at in range(0, len(paths), _BATCH):
            audio = [soundfile.read(path)[0] for path in paths[at : at + _BATCH]]
            features = processor(audio, sampling_rate=16000, return_tensors="pt").input_features
            tokens = model.generate(features, language="en", task="transcribe", max_new_tokens=48)
            texts += processor.batch_decode(tokens, skip_special_tokens=True)
        stored.write_text(json.dumps(texts))
    return [re.findall(r"[\w']+", text.lower()) for text in json.loads(stored.read_text())]


def edits(said: list[str], heard: list[str]) -> int:
    """Levenshtein's distance."""
    row = list(range(len(heard) + 1))
    for i, word in enumerate(said, 1):
        above, row = row, [i]
        for j, other in enumerate(heard):
            row.append(min(above[j] + (word != other), above[j + 1] + 1, row[j] + 1))
    return row[-1]


def main() -> None:
    bench = arguments(__doc__)
    folder = bench.data / "test/voicebank"
    reference = transcripts(bench, folder / "clean")
    words = sum(map(len, reference))

    def row(system: str) -> list[object]:
        errors = sum(map(edits, reference, transcripts(bench, bench.output(system, folder / "noisy"))))
        return ["nothing" if system == "noisy" else system, errors, f"{errors / words:.1%}"]

    table(f"{MODEL}, {words} words", ["denoised by", "errors", "rate"], map(row, bench.wanted(SYSTEMS)))


if __name__ == "__main__":
    main()
