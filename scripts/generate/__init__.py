"""Makes the files that must stay equal to the code: `python -m scripts.generate`."""
