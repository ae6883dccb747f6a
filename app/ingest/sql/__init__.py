"""Import straight from a forum's own database."""
