"""A machine's slots, ads and daemons."""
