// Calibrated distillation on UKP's argument mining corpus. Fetch it with: allennlp kd-data am
(import 'lib/ckd.libsonnet')('am')
