// Our best recipe on AM. Fetch it with: allennlp kd-data am
(import 'lib/best.libsonnet')('am')
