"""The code behind the commands in `screens.commands`. Each function takes the debugger's screen."""
