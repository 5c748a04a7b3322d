"""Rows to Instances: the readers, the token indexers, and the one way of encoding a pair."""

import allennlp_kd

allennlp_kd.import_allennlp()
