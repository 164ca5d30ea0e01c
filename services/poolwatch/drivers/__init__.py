"""Feeds the engine in one process: from saved logs, or from live ones."""
