"""Expressions in, structure and numpy functions out."""
