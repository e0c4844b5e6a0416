"""The lit suite for test/abi, test/packaging and test/releases.

It takes the parameters of libcudacxx/test/lit.cfg.py, and released_include: the include folder of an earlier release.
"""

import shlex
import shutil
from pathlib import Path

import lit.formats

here = Path(__file__).resolve().parent
lit_config.load_config(config, str(here.parent / "libcudacxx" / "test" / "lit.cfg.py"))

config.name = "project"
config.suffixes = [".test"]
config.test_source_root = str(here)
config.test_format = lit.formats.ShTest()
config.available_features.update(filter(shutil.which, ("git", "pkg-config")))
if "released_include" in lit_config.params:
    config.available_features.add("released-headers")
    config.substitutions.append(("%{released_include}", shlex.quote(lit_config.params["released_include"])))
