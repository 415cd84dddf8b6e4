"""How two views differ, by content.

`matching` pairs the equal keys of two sequences, `grids` gives any list, table or array rows and columns,
`pairing` decides which old row each new row is, and `differences` walks two whole values.
"""
