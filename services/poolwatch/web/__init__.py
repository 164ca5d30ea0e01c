"""The HTTP server: the API, the page, and who may ask."""
