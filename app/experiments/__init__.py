"""Split members among algorithms, and judge which brought more joins."""
