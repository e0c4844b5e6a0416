"""The lit suite for test/abi and test/packaging. It takes the parameters of libcudacxx/test/lit.cfg.py."""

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
