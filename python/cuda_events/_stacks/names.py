"""Demangles and shortens the names of C++ functions."""

import contextlib
import functools
import re
import sys
from subprocess import DEVNULL, PIPE, Popen

from . import demangler

_WIDTH = 72
_ANONYMOUS = "(anonymous namespace)::"
_OPERATOR = re.compile(r"\boperator(?:\(\)|<=>|<<=?|>>=?|->\*?|[<>]=?| (?=\w))")


@functools.cache
def _demangler() -> "Popen[bytes]":
    """It ends when its input does. In a session of its own, it gets none of the terminal's signals."""
    command = [sys.executable, "-I", "-S", demangler.__file__]
    return Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, start_new_session=True)


@functools.cache
def demangle(name: str) -> str:
    """The name as it is written in C++. It is unchanged if it is not mangled, or would expand beyond reason."""
    if not name.startswith("_Z") or not name.isprintable():
        return name
    process = _demangler()
    assert process.stdin and process.stdout
    with contextlib.suppress(BrokenPipeError):
        process.stdin.write(name.encode() + b"\n")
        process.stdin.flush()
    answer = process.stdout.readline()
    if not answer.endswith(b"\n"):
        process.communicate()
        _demangler.cache_clear()
        return name
    return re.sub(r" \[clone [^\]]*\]", "", answer[:-1].decode(errors="replace")) or name


def _depths(name: str) -> list[int]:
    """How many brackets enclose each character. A bracket does not enclose itself."""
    depths, depth = [], 0
    for character in _OPERATOR.sub(lambda match: "_" * len(match[0]), name):
        depth = max(depth - (character in ">)}"), 0)
        depths.append(depth)
        depth += character in "<({"
    return depths


@functools.cache
def split(name: str) -> tuple[str, str]:
    """A demangled name without its return type, and its parameter list, which is empty if it has none."""
    name = name.replace(_ANONYMOUS, "")
    outermost = "".join("_" if depth else each for each, depth in zip(name, _depths(name), strict=True))
    outermost = _OPERATOR.sub(lambda match: "_" * len(match[0]), outermost)
    parameters = re.search(r"\(_*\)( const)?$", outermost)
    if not parameters:
        return name, ""
    return_type = re.match(r".* (?!const::)", outermost[: parameters.start()])
    return name[return_type.end() if return_type else 0 : parameters.start()], name[parameters.start() :]


def qualified(name: str) -> str:
    """Such as ``ns::twice`` for ``void ns::twice<float>(float*)``."""
    return _collapse(split(name)[0], 0).replace("<...>", "")


def _collapse(name: str, limit: int) -> str:
    """Replaces what is inside more than `limit` brackets with dots."""
    marked = "".join("\0" if depth > limit else each for each, depth in zip(name, _depths(name), strict=True))
    return re.sub("\0+", "...", marked)


def shorten(name: str, *, parameters: bool = True) -> str:
    """Drops the least telling parts of a demangled name until it fits in a column."""
    function, parameter_list = split(name)
    if parameters and len(function + parameter_list) <= _WIDTH:
        return function + parameter_list
    if len(function) <= _WIDTH:
        return function
    # PyTorch's kernels differ by their template arguments, so the namespaces go first.
    function = re.sub(r"\b\w+::", "", function).replace(" >", ">")
    for limit in (3, 2, 1, 0):
        if len(collapsed := _collapse(function, limit)) <= _WIDTH:
            return collapsed
    return collapsed[: _WIDTH - 3] + "..."


def label_kernel(name: str) -> str:
    """A short name that keeps the last template or function in its arguments, which is a PyTorch kernel's operation."""
    short = shorten(name, parameters=False)
    _, *inner = re.findall(r"(?<!std::)\b(?!operator|lambda)(\w+)[<(]", split(name)[0]) or [""]
    return f"{short.partition('<')[0]}<...{inner[-1]}...>" if inner and inner[-1] not in short else short
