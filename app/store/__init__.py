"""Tables, queries and the change log, on SQLite and Postgres."""
