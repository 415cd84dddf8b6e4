"""The kinds of step. Each is one small class with a `run` method: see `base.Step`."""
