"""The subcommands of `allennlp`, one thin file each."""

# First, so that the import hook registers the plugin before any module here is half imported.
import allennlp  # noqa: F401
