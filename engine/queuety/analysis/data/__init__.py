"""The findings about data.

`search` goes through the frames, and gives each table to `joins` and `cells` together with the one that it came from.
`columns` reads the tables for both. `explaining` also serves the table viewer.
"""
