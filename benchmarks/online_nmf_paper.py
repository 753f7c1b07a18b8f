"""Section 3 of Jeon and Kim, 2016, on VoiceBank speech remixed with its DEMAND noise."""

from pathlib import Path

import soundfile

from .common import Bench, arguments, denoise, mean, table

SNRS = (0, 5, 10, 15)
CLIPS = 60
METRICS = {"sdr": "SDR", "sir": "SIR", "sar": "SAR", "pesq_wb": "PESQ"}
ABLATIONS = ("", " --set learn_rate=0", " --set local_sparsity=0")
SYSTEMS = [
    *(method + ablation for method in ("nmf-online", "nmf-online --preset paper") for ablation in ABLATIONS),
    *("omlsa", "nmf-sparse", "nmf-exemplar", "nmf-semi"),
]


def remixed(bench: Bench) -> Path:
    """Evenly spaced clips, each with its own noise, which is the noisy file less the clean one."""
    source, folder, noise = bench.data / "test/voicebank", bench.work / "remixed", bench.work / "demand.wav"
    paths = sorted((source / "clean").iterdir())
    for path in (paths[i * len(paths) // CLIPS] for i in range(CLIPS)):
        if not (folder / "noisy" / f"{path.stem}_demand_sn{SNRS[-1]}.wav").exists():
            clean, rate = soundfile.read(path)
            soundfile.write(noise, soundfile.read(source / "noisy" / path.name)[0] - clean, rate, "FLOAT")
            denoise("mix", path, "--noise", noise, "--snr", ",".join(map(str, SNRS)), "-o", folder, "--overwrite")
    return folder


def main() -> None:
    bench = arguments(__doc__)
    folder = remixed(bench)

    def row(system: str) -> list[str]:
        clean, noisy = folder / "clean", folder / "noisy"
        output = noisy if system == "noisy" else bench.output(f"{system} --no-dehum", noisy)
        found = bench.scores(output, clean, "pesq_wb")
        for name, ratios in bench.scores(output, clean, "sdr,sir,sar", noisy).items():
            found[name] = found[name] | ratios
        cells = ([mean(found, metric, f"_sn{snr}") for metric in METRICS] for snr in SNRS)
        return [system, *("{:.1f} / {:.1f} / {:.1f} / {:.2f}".format(*cell) for cell in cells)]

    header = ["system", *(f"{snr} dB" for snr in SNRS)]
    table(" / ".join(METRICS.values()), header, map(row, bench.wanted(["noisy", *SYSTEMS])))


if __name__ == "__main__":
    main()
