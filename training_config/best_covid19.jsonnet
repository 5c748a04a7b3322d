// Our best recipe on COVID-19-Stance. Fetch it with: allennlp kd-data covid19
(import 'lib/best.libsonnet')('covid19')
