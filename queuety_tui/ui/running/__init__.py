"""Acting on the run: running a step again, signals, cancelling and resuming a saved run."""
