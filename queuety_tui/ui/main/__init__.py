"""The debugger's own screen, which puts the features together and gives each command its key."""
