"""What the line reader takes and gives. Its training shares these."""

HEIGHT = 40  # of a strip, in pixels
STRIDE = 4  # columns to one frame of output
MIN_CONTRAST = 8.0  # grey levels added to a strip's contrast, lest bare paper be stretched into strokes

# "_" is CTC's blank, "#" a sign such as $ or =, and "?" a word or a scribble.
SYMBOLS = "_0123456789.,-/: #?"
