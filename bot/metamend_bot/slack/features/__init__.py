"""One module per behaviour. Each has a `register(routes)`, and is found by being here."""
