"""What an op does to memory, and which buffers a memref value may be."""
