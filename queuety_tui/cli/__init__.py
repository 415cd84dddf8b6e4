"""The `queuety` command and its subcommands."""
