// A group and its lexical baseline on four other domains, and with the names of its own test rows swapped.
// Needs: allennlp kd-data fever, kd-data fnc, and python -m benchmarks.domains
(import 'gl_laptop.jsonnet') + {
  configs: ['../baselines/lexical_fever_to_fnc.jsonnet', '../gl_fever_to_fnc.jsonnet', '../baselines/lexical_fnc_to_fever.jsonnet', '../gl_fnc_to_fever.jsonnet'],
  settings+: {
    swap_names: true,
    other_tests: {
      Symmetric: 'data/domains/symmetric.jsonl',
      HealthVer: 'data/domains/healthver.jsonl',
      'COVID-Fact': 'data/domains/covidfact_dev.jsonl',
    },
  },
}
