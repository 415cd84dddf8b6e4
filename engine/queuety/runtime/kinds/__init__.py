"""The kinds of step, one to a file. `queuety.runtime.steps.definition.Step` says what each provides."""
