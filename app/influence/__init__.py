"""Learn who influences whom, and answer questions about that graph."""
