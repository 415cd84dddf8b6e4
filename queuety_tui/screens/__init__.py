"""Screens and dialogs. `debugger` is the main one, and `commands` lists what it can do."""
