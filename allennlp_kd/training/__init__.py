"""The trainer, its data loader and its callbacks."""

# First, so that the import hook registers the plugin before any module here is half imported.
import allennlp  # noqa: F401
