"""The families of types. Importing this package registers them all, and imports none of their libraries."""

from queuety.values.families import arrays, containers, objects, pandas_tables, scalars, stand_ins, tables

__all__ = ["arrays", "containers", "objects", "pandas_tables", "scalars", "stand_ins", "tables"]
