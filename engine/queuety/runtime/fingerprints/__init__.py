"""Digests of the code that each step uses, made from syntax trees. Nothing here runs that code."""
