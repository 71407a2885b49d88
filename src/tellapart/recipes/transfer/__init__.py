"""Transfer learning: a pretrained backbone describes each image, and linear heads learn the classes."""
