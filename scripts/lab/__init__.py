"""Real HTCondor pools on one Linux machine, on which faults are provoked and remedies tried."""
