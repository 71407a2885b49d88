"""Files to and from `Dataset`."""
