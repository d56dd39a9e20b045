"""Jira, GitHub and GitLab, and the webhooks that we send."""
