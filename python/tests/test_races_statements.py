"""What tells the lines of a source file apart for --baseline. `@` stands before the line in question."""

import pytest

from cuda_events._stacks.statements import Statements


def identify(source, is_python):
    return Statements(source.replace("@", "").split("\n"), is_python=is_python).identify(
        source.partition("@")[0].count("\n") + 1
    )


def method(name, mark=""):
    return f"class {name}:\n  def forward(self):\n    {mark}f(x)\n"


def function(name, body="f(x);"):
    return f"  void {name}()\n  {{\n    {body}\n  }}\n"


PYTHON_MOVES = {
    "below another class": (method("A", "@"), method("B") + method("A", "@")),
    "below a new function": ("@f(x)", "def g():\n  f(x)\n@f(x)"),
    "past a nested function": ("def g():\n  @f(x)", "def g():\n  def h():\n    f(x)\n  @f(x)"),
    "into a block": ("@f(\n  x)", "try:\n  pass\nexcept E:\n  @f(\n    x)"),
    "below another long call": ("@f(\n  x)", "f(\n  y)\n@f(\n  x)"),
    "with its block changed": ("@with f(x):\n  a", "@with f(x):\n  b"),
    "below a doubtful escape": (method("A", "@"), "'\\d'\n" + method("A", "@")),
    "in a file that does not parse": ("?\n@f(x)", "?\ng(x)\n@f(x)"),
}
PYTHON_OTHERS = {
    "in another class": (method("A", "@"), method("B", "@") + method("A")),
    "with other arguments": ("@f(\n  x)", "@f(\n  y)"),
    "the later of two": ("@f(x)\nf(x)", "f(x)\n@f(x)"),
    "the later in one statement": ("g(\n@f(x),\nf(x),\n)", "g(\nf(x),\n@f(x),\n)"),
}
OWN = function("step", "@f(x);")
CPP_MOVES = {
    "below a function": (OWN, function("other") + OWN),
    "below a method": (f"struct A {{\n{OWN}}};", f"struct A {{\n{function('other')}{OWN}}};"),
    "in a namespace": (OWN, f"MACRO(a)\nnamespace n {{\n{function('other')}template <class T>\n{OWN}}}"),
    "below stray braces": (
        OWN,
        function("other", 'f(x);\ng("{", \'{\', R"(\n{)", 1\'000); // {\n/* {\n*/\n#define A \\\n {') + OWN,
    ),
    "below a comment": (OWN, function("step", "// Why.\n@f(x);")),
    "in a changed lambda": (function("step", "g([] {\n@f(x);\na;\n});"), function("step", "g([] {\n@f(x);\nb;\n});")),
}
CPP_OTHERS = {
    "with other arguments": (function("step", "@f(\nx);"), function("step", "@f(\ny);")),
    "after an unindented call": (
        function("step", "@f(x);\nSYNC();\nf(x);"),
        function("step", "f(x);\nSYNC();\n@f(x);"),
    ),
    "in a later block": (function("step", "{\n@f(x);\n}\n{\nf(x);\n}"), function("step", "{\nf(x);\n}\n{\n@f(x);\n}")),
}


def cases(python, cpp):
    return [
        pytest.param(*sources, is_python, id=f"{'Python' if is_python else 'C++'}, {name}")
        for is_python, table in ((True, python), (False, cpp))
        for name, sources in table.items()
    ]


@pytest.mark.parametrize(("before", "after", "is_python"), cases(PYTHON_MOVES, CPP_MOVES))
def test_a_line_that_has_moved_is_the_same(before, after, is_python, recwarn):
    assert identify(before, is_python) == identify(after, is_python)
    assert not recwarn


@pytest.mark.parametrize(("before", "after", "is_python"), cases(PYTHON_OTHERS, CPP_OTHERS))
def test_another_line_with_the_same_text_has_another_fingerprint(before, after, is_python):
    assert identify(before, is_python)[0] != identify(after, is_python)[0]
