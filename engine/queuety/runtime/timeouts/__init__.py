"""`timeout=`: the limit on one call, its clock, and the work that the call has left running."""
