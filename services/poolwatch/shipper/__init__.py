"""Finds and follows log files, and publishes their events."""
