"""The Faust app: topics, agents, tables and checkpoints."""
