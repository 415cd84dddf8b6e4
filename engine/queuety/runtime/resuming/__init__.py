"""Going on with a recorded run under today's code, and reusing its outputs."""
