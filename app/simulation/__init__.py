"""The TABI paper's posting model, its allocations and its experiments."""
