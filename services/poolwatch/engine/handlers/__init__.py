"""What each of the three stages does with its events."""
