"""A teacher made of unlike members: the members, their folds, and how they are mixed."""

import allennlp_kd

allennlp_kd.import_allennlp()
