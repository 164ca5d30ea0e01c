"""Text as people paste it: a mail, a ticket or a terminal, with excerpts of logs among prose."""
