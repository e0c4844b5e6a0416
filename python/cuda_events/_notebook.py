"""Results as HTML for a notebook: the printed text, and a histogram of each body's samples."""

import html
from collections.abc import Sequence

from . import _native
from ._measurement import Measurement

_WIDTH, _HEIGHT, _MOST_BARS, _MOST_HISTOGRAMS = 480, 64, 40, 8
_CLOCK_STEP_NS = 32  # Narrower bars would be empty between the steps of the GPU's clock.


def _histogram(label: str, result: Measurement) -> str:
    """The outer bars also count what lies beyond them, so that an outlier cannot flatten the rest."""
    low, high = (round(1e3 * result.quantile_us(share)) for share in (0.01, 0.99))
    step = max(_CLOCK_STEP_NS // max(result.graph_runs, 1), 1)
    width = ((high - low) // (step * _MOST_BARS) + 1) * step
    counts = [0] * ((high - low) // width + 1)
    for sample in result.samples_ns:
        counts[min(max(sample - low + step // 8, 0) // width, len(counts) - 1)] += 1

    pitch = _WIDTH / max(len(counts), 8)
    shapes = []
    for bar, count in enumerate(counts):
        height = _HEIGHT * count / max(counts)
        shapes.append(
            f'<rect x="{bar * pitch:.1f}" y="{_HEIGHT - height:.1f}" width="{pitch - 1:.1f}" height="{height:.1f}" '
            f'fill="#4c78a8"><title>{_native.duration_text(low + bar * width)}: {count}</title></rect>'
        )
    span = f"{_native.duration_text(low)} to {_native.duration_text(low + len(counts) * width)}"
    caption = html.escape(f"{label}: {span}" if label else span)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{_WIDTH}" height="{_HEIGHT + 24}" '
        f'style="display:block">{"".join(shapes)}'
        f'<text y="{_HEIGHT + 15}" font-size="12" fill="currentColor">{caption}</text></svg>'
    )


def as_html(text: str, results: Sequence[tuple[str, Measurement]]) -> str:
    pictures = "".join(_histogram(label, result) for label, result in results[:_MOST_HISTOGRAMS])
    # The classes keep MathJax from reading dollar signs in a name as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore"><pre>{html.escape(text)}</pre>{pictures}</div>'
