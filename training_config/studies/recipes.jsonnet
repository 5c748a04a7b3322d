// How to train one model, with a rate that decays and its last checkpoint. It chooses a recipe, so it reads no test rows.
{
  configs: ['../ckd_covid19.jsonnet'],
  settings: {
    encoder: 'google/bert_uncased_L-2_H-128_A-2',
    schedule: 'linear',
    checkpoint_metric: 'last',
    validations_per_epoch: 1,
    test: null,
  },
  vary: { freeze_embeddings: [true, false], learning_rate: [3e-4, 1e-3] },
  generations: 0,
  seeds: [1, 2, 3],
}
