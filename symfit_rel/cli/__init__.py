"""Options and files in, text out."""
