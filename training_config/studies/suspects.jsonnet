// Why does a group of small students not beat its lexical baseline? Each entry changes one thing.
// It reads no test rows. Needs: allennlp kd-data fever, and kd-data fnc
local group(name, settings={}, direction='fever_to_fnc') = { name: name, config: '../gl_%s.jsonnet' % direction, settings: settings };
local both(name, settings, direction='fever_to_fnc') = [
  group('Lexical' + name, settings { views: ['lexical'] }, direction),
  group('Group' + name, settings, direction),
];
local as_published = { balance: false, evidence: 'first' };
local tiny_as_published = as_published {
  views: ['lexical', 'oa_ner', 'figer_specific', 'figer_abstract'],
  encoder: 'google/bert_uncased_L-2_H-128_A-2',
  max_instances: 8000,
  epochs: 3,
  batch_size: 32,
  frozen_layers: 0,
  freeze_embeddings: false,
  schedule: 'constant',
  select_on: 'target',
  checkpoint_metric: 'accuracy',
};

{
  configs: both('', {}) + [
    group('Group, label_weight 10', { label_weight: 10 }),
    group('Group, kl', { consistency: 'kl' }),
    group('Group of two lexical students', { views: ['lexical', 'lexical'] }),
  ] + both(', unbalanced, first evidence', as_published) + both(', 3 epochs', { epochs: 3 })
           + both(", tiny with the paper's settings", tiny_as_published)
           + both(", tiny with the paper's settings, from FNC", tiny_as_published { label_weight: 10 }, 'fnc_to_fever'),
  settings: {
    views: ['lexical', 'oa_ner'],
    encoder: 'sentence-transformers/all-MiniLM-L6-v2',
    learning_rate: 1e-4,
    label_weight: 2,
    epochs: 1,
    schedule: 'linear',
    validations_per_epoch: 1,
    max_length: 64,
    freeze_embeddings: true,
    frozen_layers: 2,
    max_instances: 4000,
    max_validation_instances: 1000,
    test: null,
    target_test: null,
  },
  seeds: [1],
}
