"""Which steps' code has changed, told from syntax trees alone. Nothing here runs the user's code.

The worker records what each step uses (`uses`), the `watcher` hears of saves, and `changes` compares the two.
"""
