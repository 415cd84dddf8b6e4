"""Runs that another engine made, read into ordinary recordings."""

from queuety.importers.php.reader import read_export

__all__ = ["read_export"]
