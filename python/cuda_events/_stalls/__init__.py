"""``cuda-events stalls``: follows the collector, feeds the model, and reports."""
