"""What the tests expect of a time."""

import driver
import pytest


def spin_us(microseconds):
    """A spin kernel's time, which includes its start. The simulated driver's is exact."""
    if driver.is_simulated():
        return pytest.approx(microseconds + 0.6, abs=0.02)
    return pytest.approx(microseconds + 1, abs=1.1)
