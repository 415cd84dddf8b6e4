"""Runs exported from Queuety, the PHP engine, as ordinary recordings.

`document` checks the JSON and hides how its versions differ, `history` groups its events into
executed steps, and `reader` records those as frames. `ledger` is Queuety's own pruning rule.
"""
