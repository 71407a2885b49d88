"""Tables of every kind, whose rows name images or hold them."""
