"""Running a script as `python` would, and all that the debugger and its worker share."""
