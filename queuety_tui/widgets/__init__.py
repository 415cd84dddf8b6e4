"""Widgets draw the rows that they are given, and post messages. None changes the debugger."""
