"""What the core asks of the outside: a database, and the sources where metadata lives."""
