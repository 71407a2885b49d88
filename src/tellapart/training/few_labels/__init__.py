"""Learning from a few answers and many unlabelled images. Guesses may teach, but only answers ever judge."""
