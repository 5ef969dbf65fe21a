"""The doors that keep running: the daemon, the MCP server and the dashboard."""
