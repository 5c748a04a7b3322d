// What `allennlp kd-fit` runs: a committee of different models learns from the labels, and a small student learns from
// it on unlabelled rows. docs/fit.md describes it.
(import 'lib/base.libsonnet') + {
  settings+:: {
    effort: 'standard',
    max_length: null,

    // The student, if it has a sentence to test, and otherwise e5-small-v2. With an encoder that was not trained for
    // entailment, it is a `pooled_pair`.
    encoder: 'cross-encoder/nli-deberta-v3-xsmall',
    learning_rate: null,
    epochs: null,
    batch_size: 16,
    schedule: 'linear',
    validations_per_epoch: 2,
  },
}
