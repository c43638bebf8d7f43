"""Columns and table files in, checked float64 arrays out."""
