"""The model, the decisions, the use cases and the ports. No Slack, SQL or HTTP."""
