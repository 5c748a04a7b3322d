"""The published data sets: where they are, and how they are prepared."""
