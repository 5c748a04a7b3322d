// Our best group from FEVER beside its lexical baseline, on four other domains and with FEVER's names swapped.
// Needs: allennlp kd-data fever, kd-data fnc, and python -m benchmarks.domains
local best(name, settings={}) = { name: name, config: '../best_fever_to_fnc.jsonnet', settings: settings };

{
  configs: [
    best('Lexical', { views: ['lexical'], shared_encoder: false, label_weight: 0.0875, unlabelled: null, unlabelled_ratio: 1 }),
    best('Group', { unlabelled: null, unlabelled_ratio: 1 }),
    best("Group, with FNC's text"),
  ],
  settings: {
    max_validation_instances: 2000,
    max_test_instances: 2000,
    swap_names: true,
    other_tests: {
      Symmetric: 'data/domains/symmetric.jsonl',
      HealthVer: 'data/domains/healthver.jsonl',
      'COVID-Fact': 'data/domains/covidfact_dev.jsonl',
    },
  },
  seeds: [1, 2, 3],
}
