"""Folds events into what is known of each machine, each job and the pool."""
