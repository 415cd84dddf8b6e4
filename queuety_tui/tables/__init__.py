"""A table as the viewer works on it: laid over its earlier self, sorted, filtered and summed up. Nothing here draws."""
