"""The debugger as plain objects: no widget, no terminal and no key. A `DebugSession` makes one for a file."""
