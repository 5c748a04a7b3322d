// Calibrated distillation on COVID-19-Stance. Fetch it with: allennlp kd-data covid19
(import 'lib/ckd.libsonnet')('covid19') + {
  // On this data set alone, the paper averages F1 over all three labels.
  settings+:: { scored_labels: ['favor', 'against', 'none'] },
}
