// ckd_am_bins, cut down to twenty minutes of one core: a two-layer encoder on all rows, and one generation of students.
(import 'ckd_am_bins.jsonnet') + {
  settings+: {
    encoder: 'google/bert_uncased_L-2_H-128_A-2',
    learning_rate: 3e-4,
    max_instances: null,
    validations_per_epoch: 2,
  },
  generations: 1,
}
