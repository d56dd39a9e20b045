"""One adapter per place where metadata lives. They do not import each other."""
