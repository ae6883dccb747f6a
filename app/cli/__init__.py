"""The `threadlift` command. Each command imports what it needs, so that `--help` starts fast."""
