"""The way in for machines. A module in `resources` with `ROUTES` is served, guarded and described."""
