"""From a `Dataset` to files."""
