"""The subcommands of `allennlp`, one thin file each."""

import allennlp_kd

allennlp_kd.import_allennlp()
