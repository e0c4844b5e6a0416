"""What the subcommands of ``cuda-events`` share."""
