// Our best recipe on P-Stance. Fetch it with: allennlp kd-data pstance
(import 'lib/best.libsonnet')('pstance')
