"""The one evaluator of Python expressions, for questions, pins, conditions and `queuety eval`.

`evaluator` is the side that has the recording, and `helper` the process that runs the expression.
"""
