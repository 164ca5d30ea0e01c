"""The fault run: `python -m scripts.faults --help`. docs/delivery.md says what it shows."""
