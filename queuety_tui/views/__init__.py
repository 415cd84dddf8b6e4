"""What the panes show, as rows of text. No widget is made here, and only rows that are asked for are drawn.

Styles are the names in `theme.inks`.
"""
