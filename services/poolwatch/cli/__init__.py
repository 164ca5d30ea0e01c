"""The `poolwatch` command."""
