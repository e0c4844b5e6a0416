"""Accurate CUDA kernel times from PyTorch, Triton and CuPy.

``print(cuda_events.measure(lambda: layer(x)))`` gives a kernel's time, and warns if it cannot be trusted. Importing the
package loads no driver and no framework.

PYTEST_DONT_REWRITE: pytest would otherwise warn if the package is imported before it starts.
"""

from . import _native
from ._do_bench import do_bench
from ._errors import Error, MeasureWarning
from ._handles import StreamLike
from ._measure import compare, measure, rank
from ._measurement import Environment, Interval, Kernel, Measurement
from ._native import Region
from ._options import MeasureOptions, Progress
from ._stopwatch import Stopwatch
from ._stopwatch_report import RegionStatistics, StopwatchReport
from ._streams import current_stream
from ._verdicts import Comparison, Ranking, RankingEntry
from ._waits import sync_for

__version__: str = ".".join(map(str, _native.version))

__all__ = [
    "Comparison",
    "Environment",
    "Error",
    "Interval",
    "Kernel",
    "MeasureOptions",
    "MeasureWarning",
    "Measurement",
    "Progress",
    "Ranking",
    "RankingEntry",
    "Region",
    "RegionStatistics",
    "Stopwatch",
    "StopwatchReport",
    "StreamLike",
    "__version__",
    "compare",
    "current_stream",
    "do_bench",
    "get_include",
    "measure",
    "rank",
    "sync_for",
]


def get_include() -> str:
    """The folder of the C++ headers, for an extension's include path. It must come before the toolkit's."""
    from pathlib import Path  # It would be a third of the import's time.

    return str(Path(_native.__file__).with_name("include"))
