"""The subcommands ``bench``, ``report`` and ``compare``."""
