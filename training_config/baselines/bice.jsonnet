// A BiLSTM over the text, started by one over the target.
(import '../lib/words.libsonnet')('bice')
