"""DataHub as a source: read through OpenAPI v3, and written with Metadata Change Proposals."""
