"""The API and the pages as one service, and what its operator needs."""
