// Calibrated distillation on P-Stance. Fetch it with: allennlp kd-data pstance
(import 'lib/ckd.libsonnet')('pstance')
