"""Holds the headers' includes to their layers."""

import re
import sys
from fnmatch import fnmatchcase
from pathlib import Path

# Each layer's headers, and the earlier layers that it may include, with whatever those may. Paths are under
# cuda_events/, except for the core's. A header belongs to the first layer that has a pattern for it.
LAYERS = {
    "driver": ("detail/driver/* event_error.h version.h", ""),
    "core": ("cuda/*", "driver"),
    "text": ("detail/text/*", "driver"),
    "flags": ("flags.h", "core"),
    "entries": (
        "trace_entry.h detail/trace/after_unlock.h detail/trace/instance_id.h detail/trace/tracer.h",
        "driver",
    ),
    "results": (
        """any_duration.h measure_*.h measurement*.h ranking.h stopwatch_*.h stream_function.h trace_findings.h
        trace_print.h detail/measure/*estimates.h detail/measure/json.h detail/measure/names.h detail/measure/report.h
        detail/measure/run_id.h detail/measure/run_record.h detail/measure/statistics.h detail/measure/uneven_calls.h
        detail/measure/warning*.h detail/stopwatch/histogram.h detail/stopwatch/report_text.h detail/trace/*_writer.h
        detail/trace/describe.h detail/trace/findings_text.h detail/trace/host_waits.h detail/trace/record_index.h
        detail/trace/timeline.h""",
        "flags text entries",
    ),
    "events": ("basic_event*.h host_event.h ipc.h polled_event.h sync.h detail/sync/*", "flags"),
    "pool": ("pool.h detail/pool/*", "events"),
    "graphs": ("graph*.h detail/graph/*", "events entries"),
    "callbacks": ("on_done.h sender.h detail/on_done/* detail/sender/*", "events entries"),
    "measure": ("measure.h detail/measure/*", "events results"),
    "stopwatch": ("stopwatch.h detail/stopwatch/*", "pool results"),
    "tracing": ("nvtx.h recorder.h scoped_listener.h trace*.h detail/trace/*", "pool results"),
    "kokkos": ("kokkos.h detail/kokkos/*", "graphs"),
}


def problems(root: Path) -> list[str]:
    """What is wrong with the checkout at `root`."""
    include = root / "libcudacxx" / "include"
    texts = {str(file.relative_to(include)): file.read_text() for file in include.rglob("*") if file.is_file()}
    found: list[str] = []
    layer_of: dict[str, str] = {}
    allowed: dict[str, set[str]] = {}
    for layer, (patterns, may_include) in LAYERS.items():
        allowed[layer] = {layer}.union(*(allowed[name] for name in may_include.split()))
        for pattern in patterns.split():
            headers = [each for each in texts if fnmatchcase(each.removeprefix("cuda_events/"), pattern)]
            if not headers:
                found.append(f"the layer {layer} names {pattern}, which does not exist")
            layer_of = dict.fromkeys(headers, layer) | layer_of

    found += [f"no layer in {Path(__file__).name} names {header}" for header in texts.keys() - layer_of.keys()]
    for header, layer in layer_of.items():
        for bracket, included in re.findall(r'(?m)^\s*#\s*include\s*([<"])([^>"]+)', texts[header]):
            if bracket == '"':
                found.append(f'{header} includes "{included}": give its whole path, in angle brackets')
            elif layer_of.get(included, layer) not in allowed[layer]:
                found.append(f"{header} ({layer}) may not include {included} ({layer_of[included]})")
    return sorted(found)


if __name__ == "__main__":
    sys.exit("\n".join(problems(Path(sys.argv[1]))) or None)
