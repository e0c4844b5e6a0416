"""Draws the error of each way of timing against the kernel's length, from the JSON of bench_accuracy."""

import argparse
import json
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

BAND_MICROSECONDS = 0.3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the JSON file, after with_triton.py if Triton is to be shown")
    parser.add_argument("picture", type=Path, help="the SVG or PNG file to write")
    options = parser.parse_args()
    rows = [row for row in json.loads(options.results.read_text())["rows"] if row["one_kernel"]]

    mpl.rcParams["svg.fonttype"] = "none"
    figure = Figure(figsize=(9, 4.2), layout="constrained")
    for cold, axes in zip((False, True), figure.subplots(1, 2, sharey=True), strict=True):
        ways = [
            ("pair_ns", "two events", "#d55e00", "s"),
            ("triton_ns", "Triton do_bench" if cold else "Triton do_bench_cudagraph", "#7f7f7f", "^"),
            ("measure_ns", "measure", "#0072b2", "o"),
        ]
        axes.axhspan(-BAND_MICROSECONDS, BAND_MICROSECONDS, color="#0072b2", alpha=0.12, linewidth=0)
        for key, label, colour, marker in ways:
            shown = [row for row in rows if row["cold"] == cold and key in row]
            lengths = [row["cupti_ns"] / 1000 for row in shown]
            errors = [(row[key] - row["cupti_ns"]) / 1000 for row in shown]
            axes.plot(lengths, errors, marker, color=colour, label=label, markersize=5)
        axes.set(xscale="log", title="cold cache" if cold else "warm cache", xlabel="kernel time by CUPTI (µs)")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.grid(alpha=0.25)
        axes.legend(
            loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=3, frameon=False, fontsize=9, columnspacing=1
        )
    figure.axes[0].set_ylabel(f"error (µs); the band is ±{BAND_MICROSECONDS}")
    figure.savefig(options.picture, metadata={"Date": None} if options.picture.suffix == ".svg" else None)


if __name__ == "__main__":
    main()
