"""Folders of images, and the labels that their paths or the tables among them give."""
