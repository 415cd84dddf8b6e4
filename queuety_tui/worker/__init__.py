"""The process in which the debugger runs the user's code. It never imports Textual."""
