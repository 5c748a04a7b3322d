// Calibrated distillation on COVID-19-Stance. Fetch it with: allennlp kd-data covid19
(import 'lib/ckd.libsonnet')('covid19')
