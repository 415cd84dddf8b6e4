"""The benchmark: `make bench`, or `python -m benchmarks SECTION`. docs/performance.md gives the method."""
