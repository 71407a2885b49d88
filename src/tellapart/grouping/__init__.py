"""Finding the images that show one object, so that a split can keep them on one side."""
