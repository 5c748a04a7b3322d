// A group of four students on synthetic claims, with an encoder small enough to train in seconds.
(import '../training_config/gl_custom.jsonnet') + {
  settings+:: {
    train: 'examples/synthetic_claims.jsonl',
    encoder: 'google/bert_uncased_L-2_H-128_A-2',
    learning_rate: 1e-3,
    freeze_embeddings: true,
    epochs: 4,
  },
}
