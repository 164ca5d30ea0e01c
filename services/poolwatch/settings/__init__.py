"""Settings: what they are, and reading them from TOML, the environment and flags."""
