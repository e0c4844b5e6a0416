"""The package's exception and its warning."""


class Error(RuntimeError):
    """A CUDA call failed, or there is no driver. The text names the operation, the error and the likely cause.

    Its attribute ``status`` is the number of the CUDA error, such as 35 if there is no driver.
    """

    __module__ = "cuda_events"

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (str(self), self.status)


class MeasureWarning(UserWarning):
    """A reason to doubt a time. Its attribute ``kind`` is the name in `Measurement.warnings`, such as ``"no_gate"``."""

    __module__ = "cuda_events"

    def __init__(self, message: str, kind: str = "") -> None:
        super().__init__(message)
        self.kind = kind
