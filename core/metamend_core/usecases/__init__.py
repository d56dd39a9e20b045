"""What can be done. Each use case takes a `Context` and is one transaction."""
