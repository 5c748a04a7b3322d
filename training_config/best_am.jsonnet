// Our best recipe on AM. Fetch it with: allennlp kd-data am
(import 'lib/best.libsonnet')('am') + {
  // Over half of the rows are `none`, which F_avg does not score.
  settings+:: { balance: true },
}
