// How much of FEVER to rewrite as hearsay, for one lexical student. It reads no test rows.
(import 'gl_laptop.jsonnet') + {
  configs: ['../baselines/lexical_fever_to_fnc.jsonnet'],
  settings+: { test: null, target_test: null, max_validation_instances: 4000 },
  vary: { hearsay: [null, 0.4, 0.8] },
}
