"""The race checker's benchmark. Being a package keeps its module names apart from python/benchmarks for mypy."""
