"""Reads the logs of an HTCondor pool and says what is wrong. Only `poolwatch.sdk` is public."""
