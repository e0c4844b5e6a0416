"""Rewrites the sources as the format stage of ci/test wants them."""

import argparse
import sys

import deps
from linters import cxx_files
from system import CommandError, run

if __name__ == "__main__":
    argparse.ArgumentParser(prog="ci/format", description=__doc__).parse_args()
    try:
        tools = deps.python_tools("lint")
        run(tools / "clang-format", "-i", *cxx_files())
        run(tools / "ruff", "format")
    except (CommandError, deps.UnavailableError) as error:
        sys.exit(str(error))
