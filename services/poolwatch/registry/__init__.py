"""Finds plugins, checks them and gives them their settings."""
