"""Stored state and positions: their layout, their upgrades, and the files and rows they are in."""
