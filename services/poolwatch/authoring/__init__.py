"""Tools for those who write detectors: a scaffold, a replay kit and the contract check."""
