"""What the keys do: a module for each feature, with functions that act on the `Workspace`."""
