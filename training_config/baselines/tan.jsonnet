// A BiLSTM pooled by attention. As published, it ignores the target.
(import '../lib/words.libsonnet')('tan')
