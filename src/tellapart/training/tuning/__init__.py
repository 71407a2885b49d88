"""The parts of `tune`: what is searched, one trial, the saved study and its plot."""
