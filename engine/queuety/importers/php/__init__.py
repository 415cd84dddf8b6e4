"""Runs exported from Queuety, the PHP engine, as ordinary recordings.

`parsing` reads the JSON into the types of `shapes`, `document` hides how its versions differ, `history`
groups its events into executed steps, and `reader` records those as frames. `ledger` is Queuety's own
pruning rule.
"""
