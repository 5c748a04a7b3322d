"""Archives, scoring, prediction and export."""

import allennlp_kd

allennlp_kd.import_allennlp()
