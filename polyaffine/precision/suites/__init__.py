"""The programs that come with the harness: named kernels, and generated nests."""
