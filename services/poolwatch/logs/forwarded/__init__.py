"""Logs that rsyslog, Filebeat, Fluent Bit or Vector has passed on, a line to a record."""
