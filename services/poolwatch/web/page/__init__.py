"""The findings page: served by a running poolwatch, or written as one file."""
