"""One module per port of the database: its tables, and the statements on them."""
