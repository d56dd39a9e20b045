"""The database, the readers of catalog files, and one adapter per place where metadata lives."""
