"""Slack, the command line, the workers, and the wiring that joins them to the core."""
