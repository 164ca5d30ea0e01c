"""Runs detectors, checks what they yield, and keeps it as findings."""
