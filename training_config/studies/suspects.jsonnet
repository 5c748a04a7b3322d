// Why does a group of small students not beat its lexical baseline? Each entry changes one thing.
// It reads no test rows. Needs: allennlp kd-data fever, and kd-data fnc
local lexical = { views: ['lexical'] };
local four = { views: ['lexical', 'oa_ner', 'figer_specific', 'figer_abstract'] };
local group(name, settings={}) = { name: name, config: '../gl_fever_to_fnc.jsonnet', settings: settings };
local both(name, settings) = [group('Lexical' + name, settings + lexical), group('Group' + name, settings)];
local as_published = { balance: false, evidence: 'first' };

{
  configs: both('', {}) + [
    group('Group, label_weight 0.3', { label_weight: 0.3 }),
    group('Group, label_weight 10', { label_weight: 10 }),
    group('Group, kl', { consistency: 'kl' }),
    group('Group of two lexical students', { views: ['lexical', 'lexical'] }),
    group('Group of four views', four),
    group('Group, chosen in the target domain', { select_on: 'target' }),
  ] + both(', unbalanced, first evidence', as_published) + both(", tiny with the paper's settings", as_published + four {
    encoder: 'google/bert_uncased_L-2_H-128_A-2',
    max_instances: 12000,
    epochs: 3,
    batch_size: 32,
    frozen_layers: 0,
    freeze_embeddings: false,
    schedule: 'constant',
    select_on: 'target',
    checkpoint_metric: 'accuracy',
  }) + both(', 3 epochs', { epochs: 3 }),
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
    max_instances: 6000,
    max_validation_instances: 2000,
    test: null,
    target_test: null,
  },
  seeds: [1],
}
