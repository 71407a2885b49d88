"""Binary files of images: arrays and records."""
