// Does CKD gain more from a teacher that is overconfident? The paper's recipe keeps the checkpoint with the lowest loss,
// which is nearly calibrated. The last checkpoint of a longer training is not. Both use a two-layer encoder.
{
  configs: [
    { name: 'Lowest loss', config: '../ckd_covid19.jsonnet' },
    { name: 'Last', config: '../ckd_covid19.jsonnet', settings: { checkpoint_metric: 'last', validations_per_epoch: 1, epochs: 10 } },
  ],
  settings: { encoder: 'google/bert_uncased_L-2_H-128_A-2', learning_rate: 3e-4 },
  vary: { method: ['ckd', 'kd1'] },
  seeds: std.range(1, 10),
  generations: 1,
}
