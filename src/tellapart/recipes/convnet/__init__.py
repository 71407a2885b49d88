"""A convolutional network, learnt from scratch."""
