"""The steps for each cause. `python -m scripts.lab prove` tries them on real pools."""
