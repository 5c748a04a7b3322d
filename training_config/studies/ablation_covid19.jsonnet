// The COVID-19 part of ablation.jsonnet with the tiny encoder and three epochs, which runs on two cores.
(import 'ablation.jsonnet') + {
  configs: ['../ckd_covid19.jsonnet'],
  settings: { encoder: 'google/bert_uncased_L-2_H-128_A-2', learning_rate: 3e-4, epochs: 3, validations_per_epoch: 3 },
}
