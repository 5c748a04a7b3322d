"""Significance tests, figures and the page. Reads run directories and loads no model."""
