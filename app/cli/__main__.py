"""`python -m app.cli`, by which `serve` starts its worker."""

from app.cli.main import main

main()
