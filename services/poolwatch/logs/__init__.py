"""Turns the bytes of HTCondor's logs into events."""
