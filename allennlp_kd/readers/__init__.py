"""Rows to Instances: the readers, the token indexers, and the one way of encoding a pair."""

# First, so that the import hook registers the plugin before any module here is half imported.
import allennlp  # noqa: F401
