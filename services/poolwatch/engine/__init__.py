"""Stages, detectors and the life of a finding. No I/O and no wall clock."""
