"""Turn each outside format into the same few changes to the store."""
