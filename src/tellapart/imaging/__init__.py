"""Bytes to pixels, and resizing."""
