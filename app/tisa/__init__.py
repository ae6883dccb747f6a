"""Prices and counts for sponsored posts, given that ads cost followers. docs/pricing.md has the model."""
