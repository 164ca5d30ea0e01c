"""Finds, unpacks and follows log files, and reads them into batches of events."""
