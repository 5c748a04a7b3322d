"""From an archive to an ONNX folder, which `runtime/` runs."""

import allennlp_kd

allennlp_kd.import_allennlp()
