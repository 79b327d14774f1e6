"""The ops of the standard dialects. Each module lists its own in `OPS`."""
