"""Where the bytes lie: on disk, compressed, or in an archive."""
