"""The gate's error rates on recorded runs of gate_sweep.cu and gate_sweep.py.

Those with a timed loop are from an H200, and the others from an H100.
"""

import gzip
import random
from pathlib import Path

import pytest

from cuda_events._timing import result_file
from cuda_events._timing.cases import Results
from cuda_events._timing.compare import looks, status_of
from cuda_events._timing.verdicts import Verdict, judge

TRIALS = 100
FAILING = Verdict.SLOWER, Verdict.SLOWER_IN_A_LOOP


def processes(name):
    data = gzip.decompress(Path(__file__).with_name(f"sweep_{name}.jsonl.gz").read_bytes())
    runs = {}
    for each in result_file.parse(data, name):
        runs.setdefault(each.run, []).append(each)
    return list(runs.values())


def judged(old, new, threshold=0.02, error_rate=0.05):
    return judge(*(Results(each for run in side for each in run) for side in (old, new)), threshold, error_rate)


@pytest.fixture(scope="module")
def trials():
    """Twenty runs each of the old binary, the same binary, and the slower one."""
    generator, unchanged, slower = random.Random(1), processes("unchanged"), processes("slower")
    draws = (generator.sample(unchanged, 40) for _ in range(TRIALS))
    return [(drawn[:20], drawn[20:], generator.sample(slower, 20)) for drawn in draws]


def test_an_unchanged_binary_passes_and_its_long_cases_read_the_same(trials):
    verdicts = [judged(old[:5], same[:5]) for old, same, _ in trials]
    assert sum(status_of(outcomes) != 0 for outcomes in verdicts) <= 0.05 * TRIALS
    long = [each.verdict for outcomes in verdicts for each in outcomes if each.old_ns >= 20_000]
    assert long.count(Verdict.SAME) >= 0.8 * len(long) > 0


def test_both_kernels_that_are_five_percent_slower_are_found(trials):
    verdicts = [judged(old[:5], slower[:5]) for old, _, slower in trials]
    found = [[each.case.name for each in outcomes if each.verdict is Verdict.SLOWER] for outcomes in verdicts]
    assert found.count(["changed", "changed"]) >= 0.95 * TRIALS


def test_no_look_raises_a_false_alarm_even_without_a_threshold(trials):
    def fails_at_some_look(old, same):
        return any(status_of(judged(old[:count], same[:count], 0, rate)) for count, rate in looks(5, 20))

    assert sum(fails_at_some_look(old, same) for old, same, _ in trials) <= 0.05 * TRIALS


@pytest.mark.parametrize("language", ["cxx", "python"])
def test_with_loops_an_unchanged_build_passes_and_a_doubled_host_time_is_found(language):
    unchanged, slower = (processes(f"loops_{language}_{side}") for side in ("unchanged", "slower"))
    generator, alarms, single_alarms, found = random.Random(1), 0, 0, 0
    for _ in range(2 * TRIALS):
        drawn = generator.sample(unchanged, 10)
        alarms += status_of(judged(drawn[:5], drawn[5:])) == 1
        single_alarms += status_of(judged(drawn[:1], drawn[1:2])) == 1
        outcomes = judged(drawn[:5], generator.sample(slower, 5))
        found += sum(each.case.name == "launch_bound" and each.verdict in FAILING for each in outcomes) == 2
    assert max(alarms, single_alarms) <= 0.05 * 2 * TRIALS and found >= 0.95 * 2 * TRIALS
