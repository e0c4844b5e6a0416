"""Sets the gain that `cuda-events stalls` predicts for each loop beside the one that its rewritten twin has."""

import argparse
import itertools
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pairs
from programs import HERE, STALLS, Program, build


def steady_part(log: Path, kept: set[str]) -> Any:  # noqa: ANN401
    """The waits that a twin keeps are suppressed, so the gain is that of the others."""
    suppressions, report = (log.with_suffix(f".{'-'.join(sorted(kept))}.{suffix}") for suffix in ("txt", "json"))
    suppressions.write_text("".join(f"frame:wait_{name}\n" for name in kept))
    command = [*STALLS, f"--replay={log}", f"--suppressions={suppressions}", f"--json={report}"]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return json.loads(report.read_text())["processes"][0]["steady"]


def record(loops: tuple[pairs.Loop, ...], folder: Path) -> None:
    programs = []
    for loop in loops:
        start = [sys.executable, HERE / "python_loops.py"] if loop.is_python else [build("cxx_loops", folder)]
        traced = Program(*STALLS, f"--log={folder / loop.name}.jsonl", "--", *start, loop.name)
        programs.append((Program(*start, loop.name, *loop.twins), traced))
    for program in itertools.chain(*programs):
        program.await_ready()
    for loop, (plain, traced) in zip(loops, programs, strict=True):
        (folder / f"{loop.name}.times").write_text(json.dumps([plain.run(), traced.run()]))


def judge(loop: pairs.Loop, folder: Path) -> tuple[list[tuple[str, float, float, float]], list[bool]]:
    """A row for each twin, and whether each wait that gains under 1% ranks below each that gains 5%."""
    (original, *twins), (traced,) = json.loads((folder / f"{loop.name}.times").read_text())
    log, every_wait = folder / f"{loop.name}.jsonl", set(loop.twins[-1].split(","))
    measured = {name: 100 * (1 - time / original) for name, time in zip(loop.twins, twins, strict=True)}
    parts = {name: steady_part(log, every_wait - set(name.split(","))) for name in loop.twins}
    rows = [(f"{loop.name}, {name}", measured[name], parts[name]["gain_percent"], traced / original) for name in parts]
    ranked = [stall["where"].rpartition(" in wait_")[2] for stall in parts[loop.twins[-1]]["stalls"]]
    orders = [
        ranked.index(large) < ranked.index(small)
        for large, small in itertools.permutations(every_wait, 2)
        if measured[large] >= 5 and measured[small] < 1
    ]
    return rows, orders


def show(title: str, loops: tuple[pairs.Loop, ...], folder: Path) -> None:
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda loop: judge(loop, folder), loops))
    print(f"{title:40} measured  predicted  error  traced")
    errors = []
    for name, measured, predicted, cost in (row for rows, _ in results for row in rows):
        print(f"  {name:38} {measured:7.1f}%  {predicted:8.1f}%  {predicted - measured:+5.1f}  {cost:5.2f}x")
        errors.append(abs(predicted - measured))
    orders = [order for _, some in results for order in some]
    print(f"  {sum(error <= 3 for error in errors)} of {len(errors)} within 3 points, and all within {max(errors):.1f}")
    print(f"  {sum(orders)} of {len(orders)} waits that gain under 1% rank below one that gains 5%", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the programs, the logs and the times")
    parser.add_argument("--again", action="store_true", help="judge the folder's logs anew, which needs no GPU")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    if not options.again:
        record(tuple(itertools.chain(*pairs.SETS.values())), options.folder)
    for title, loops in pairs.SETS.items():
        show(title, loops, options.folder)


if __name__ == "__main__":
    main()
