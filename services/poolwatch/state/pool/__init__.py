"""The negotiator's cycles, and the tallies that compare jobs and machines."""
