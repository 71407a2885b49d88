"""Types and plumbing that every other package shares."""
