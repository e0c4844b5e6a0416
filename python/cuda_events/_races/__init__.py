"""``cuda-events races``: runs a program under the collector, or replays a log, and reports the races."""
