"""A strict stand-in for a Purview account, Entra's login and Microsoft Graph, on one loopback port."""
