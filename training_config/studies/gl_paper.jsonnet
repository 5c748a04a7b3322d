// The table of Mithun et al. (2021) with their own settings. Labelled rows of the target domain choose the
// student, and FNC's validation rows share bodies with its training rows, so read these scores as upper bounds.
local by_row = 'data/fnc/by_row/%s_stances.csv';
local directions = {
  fever_to_fnc: { target_validation: by_row % 'validation', target_test: by_row % 'test' },
  fnc_to_fever: { train: by_row % 'train', validation: by_row % 'validation', test: by_row % 'test' },
};
local encoders = {
  'Mini BERT': 'google/bert_uncased_L-12_H-128_A-2',
  'BERT-base cased': 'google-bert/bert-base-cased',
  'BERT-base uncased': 'google-bert/bert-base-uncased',
};

local transformers(direction, name) = [
  {
    name: 'Lexical ' + name,
    config: '../baselines/lexical_%s.jsonnet' % direction,
    settings: directions[direction] + { encoder: encoders[name], learning_rate: 5e-5, batch_size: 8, label_weight: 1, weight_decay: 0 },
  },
  {
    name: 'GL ' + name,
    config: '../gl_%s.jsonnet' % direction,
    settings: directions[direction] + { encoder: encoders[name] }
              + (if name == 'Mini BERT' && direction == 'fever_to_fnc' then { learning_rate: 1e-4, label_weight: 2 } else {}),
  },
];
local attention(direction) = {
  name: 'Decomposable attention',
  config: '../baselines/lexical_%s.jsonnet' % direction,
  settings: directions[direction] + {
    [name]: (import '../baselines/decomposable_attention.jsonnet').settings[name]
    for name in ['student', 'encoder', 'learning_rate', 'batch_size', 'epochs']
  },
  vary: { views: [['lexical'], ['supersense']] },
};

{
  configs: std.flattenArrays([
    [attention(direction)] + std.flatMap(function(name) transformers(direction, name), std.objectFields(encoders))
    for direction in std.objectFields(directions)
  ]),
  settings: { balance: false, evidence: 'first', select_on: 'target', checkpoint_metric: 'accuracy' },
  seeds: [1, 2, 3],
}
