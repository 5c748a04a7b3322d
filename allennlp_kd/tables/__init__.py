"""Files to records and back. Knows nothing of stance or claims."""
