// gl_authors, cut down to minutes: a two-layer encoder, on samples. The authors' rates are too low for
// so few steps, so it has the rate of gl_full.
(import 'gl_authors.jsonnet') + {
  rates:: { fever_to_fnc: { label_weight: 2 }, fnc_to_fever: {} },
  settings+: {
    encoder: 'google/bert_uncased_L-2_H-128_A-2',
    learning_rate: 3e-4,
    epochs: 4,
    max_instances: 2000,
    max_validation_instances: 500,
    max_test_instances: 1000,
  },
}
