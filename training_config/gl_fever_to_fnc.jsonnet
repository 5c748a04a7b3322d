// Trains on FEVER, in FNC's four labels, and is scored on both. Needs: allennlp kd-data fever, and kd-data fnc
(import 'gl_fever.jsonnet') + {
  settings+:: {
    labels: ['agree', 'disagree', 'discuss', 'unrelated'],
    target_validation: 'data/fnc/validation_stances.csv',
    target_test: 'data/fnc/test_stances.csv',
  },
}
