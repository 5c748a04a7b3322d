// A chain on synthetic opinions, with an encoder small enough to train in seconds.
(import '../training_config/ckd_custom.jsonnet') + {
  settings+:: {
    train: 'examples/synthetic_stance.csv',
    encoder: 'google/bert_uncased_L-2_H-128_A-2',
    learning_rate: 5e-4,
    batch_size: 16,
    epochs: 4,
  },
}
