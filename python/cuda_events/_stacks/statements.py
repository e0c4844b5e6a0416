"""Tells a source file's lines apart by their functions and whole statements, which stay the same when they move."""

import ast
import contextlib
import hashlib
import re
import warnings

_NOT_CODE = re.compile(
    r"""//[^\n]*|/\*.*?\*/|R"(\w*)\(.*?\)\1"|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'|^[ \t]*#(?:\\\n|[^\n])*""",
    re.DOTALL | re.MULTILINE,
)
_HOLDS_FUNCTIONS = re.compile(r"\b(namespace|class|struct|union|extern)\b[^(]*$")


class Statements:
    """What cannot be parsed counts as one function, with a statement on each line."""

    def __init__(self, lines: list[str], *, is_python: bool) -> None:
        self._lines = [" ".join(line.split()) for line in lines]
        self._spans = [range(index, index + 1) for index in range(len(lines))]
        self._names = [""] * len(lines)  # With the class, which a Python frame lacks and a compiled one has.
        self._starts = [0] * len(lines)  # Of the compiled functions.
        if is_python:
            with contextlib.suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                self._read_python(ast.parse("\n".join(lines)), "")
        else:
            self._read_cpp(_NOT_CODE.sub(lambda match: "\n" * match[0].count("\n"), "\n".join(lines)))

    def identify(self, line: int) -> tuple[str, int]:
        """The line's fingerprint, and how many other lines of its function differ from it only in their order."""
        own = line - 1
        key = self._key(own)
        equal = [
            index
            for index, text in enumerate(self._lines)
            if text == self._lines[own] and self._starts[index] == self._starts[own] and self._key(index) == key
        ]
        return hashlib.sha256(f"{equal.index(own)}\n{key}".encode()).hexdigest()[:16], len(equal) - 1

    def _key(self, index: int) -> str:
        span = self._spans[index]
        return "\n".join([self._names[index], str(index - span.start), *self._lines[span.start : span.stop]])

    def _read_python(self, parent: ast.AST, name: str) -> None:
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, ast.stmt):
                span = range(node.lineno - 1, node.end_lineno or node.lineno)
                if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                    self._names[span.start : span.stop] = [f"{name}.{node.name}"] * len(span)
                elif not hasattr(node, "body") and not isinstance(node, ast.Match):
                    self._spans[span.start : span.stop] = [span] * len(span)
                self._read_python(node, self._names[span.start])
            elif not isinstance(node, ast.expr):
                self._read_python(node, name)

    def _read_cpp(self, code: str) -> None:
        first = 0  # The line on which the current statement began.
        head = ""  # The text since the last brace or semicolon.
        start = depth = 0
        for index, line in enumerate(code.split("\n")):
            for part in re.split(r"([{};])", line):
                if part == "{" and (depth or not _HOLDS_FUNCTIONS.search(head)):
                    start, depth = start if depth else index + 1, depth + 1
                elif part == "}" and depth:
                    depth -= 1
                head = "" if depth or part in ("{", "}", ";") else f"{head} {part}"
            self._starts[index] = start
            if not line.strip() or line.rstrip()[-1] in ";{}:":
                span = range(first, index + 1)
                self._spans[span.start : span.stop] = [span] * len(span)
                first = index + 1
