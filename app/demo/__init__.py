"""A generated forum, for trying the product and for benchmarks."""
