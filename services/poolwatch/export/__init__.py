"""Metrics, the HTTP API, the page and reports."""
