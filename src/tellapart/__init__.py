"""Train an image classifier on the computer you have."""
