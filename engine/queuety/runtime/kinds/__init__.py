"""The kinds of step, one to a file. `queuety.runtime.step.Step` says what each provides."""
