"""Checks many compile-fail contracts with one run of g++ or clang++.

usage: expect_errors.py FILE COMPILER [FLAG...]

A comment line `// error: REGEX` says that the next line fails to compile, with an error that matches. Every other
line must compile. An error inside a template belongs to the line that instantiated it, and a compiler reports each
instantiation once, so two contracts must not share one.
"""

import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

ERROR = re.compile(r": (?:fatal )?error: ")
# What g++ prints ahead of an error. Notes, which both compilers print, follow theirs.
PREAMBLE = re.compile(r": In |: At global scope|:   +(recursively )?(required|in 'constexpr')|^In file incl|^ +from ")


def diagnostics(output):
    """Yields each error's own message, and its whole text with the places that led to it."""
    message, lines, preamble = None, [], []
    for line in output.splitlines():
        if ERROR.search(line):
            if message:
                yield message, "\n".join(lines)
            message, lines, preamble = ERROR.split(line, maxsplit=1)[1], [*preamble, line], []
        elif PREAMBLE.search(line):
            preamble.append(line)
        else:
            # The preamble of a note belongs to the error before it.
            lines += [*preamble, line]
            preamble = []
    if message:
        yield message, "\n".join(lines)


def main(file, *compiler):
    expected = {
        number + 1: match[1]
        for number, line in enumerate(Path(file).read_text().splitlines(), 1)
        if (match := re.fullmatch(r"\s*// error: (.+)", line))
    }
    if not expected:
        return f"{file} expects no error"

    is_clang = "clang" in subprocess.check_output([compiler[0], "--version"], text=True)
    flags = ["-fno-caret-diagnostics", "-ferror-limit=0"] if is_clang else ["-fno-diagnostics-show-caret"]
    command = [*compiler, *flags, "-fsyntax-only", "-Wno-unused", "-Wno-unused-result", file]
    output = subprocess.run(command, capture_output=True, text=True, check=False).stderr

    found = defaultdict(list)
    for message, text in diagnostics(output):
        places = [int(number) for number in re.findall(rf"^{re.escape(file)}:(\d+):", text, re.MULTILINE)]
        if places:  # One without a place follows from an earlier error in the same instantiation.
            found[next((place for place in places if place in expected), places[0])].append(message)

    problems = [f"line {line} should compile: {found[line]}" for line in found if line not in expected]
    problems += [
        f"line {line} should fail with /{pattern}/, but " + (f"gave {found[line]}" if found[line] else "compiled")
        for line, pattern in expected.items()
        if not any(re.search(pattern, message) for message in found[line])
    ]
    return "\n".join([output, *problems]) if problems else None


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
