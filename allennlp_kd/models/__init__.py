"""Students, the two models that train them, and their losses."""

import allennlp_kd

allennlp_kd.import_allennlp()
