"""Four detectors about owners, machines and origins, on the public SDK."""
