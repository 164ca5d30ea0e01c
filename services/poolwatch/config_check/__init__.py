"""Reads HTCondor configuration, and finds policy mistakes in it."""
