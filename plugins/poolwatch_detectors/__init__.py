"""The built-in detectors. They import `poolwatch.sdk` and nothing else of poolwatch."""
