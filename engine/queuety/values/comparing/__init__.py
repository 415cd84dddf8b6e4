"""How two views differ, by content.

`matching` pairs the equal keys of two sequences, `grids` gives any list, table or array rows and columns,
`steady` finds the columns that were not rewritten, `pairing` decides which old row each new row is, `moves`
whether it has moved, and `differences` walks two whole values.
"""
