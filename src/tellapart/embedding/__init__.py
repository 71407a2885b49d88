"""Pretrained backbone to cached feature vectors."""
