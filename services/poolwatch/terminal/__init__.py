"""Reports and stories as text. Log text is only ever printed as text."""
