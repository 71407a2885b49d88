"""Choosing what to ask a person, keeping the answers, and spreading them over the other images."""
