"""A job's runs and holds, merged from the logs that tell of it."""
