"""Finding the strokes in a drawing or a photo, and redrawing them to look like training images."""
