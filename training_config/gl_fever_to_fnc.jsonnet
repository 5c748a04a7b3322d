// Trains on FEVER, in FNC's four labels, and is scored on both. Needs: allennlp kd-data fever, and kd-data fnc
// This is the paper's recipe. Add --set hearsay=0.6 to teach it the hedged reports that FEVER lacks.
(import 'gl_fever.jsonnet') + {
  settings+:: {
    labels: ['agree', 'disagree', 'discuss', 'unrelated'],
    target_validation: 'data/fnc/validation_stances.csv',
    target_test: 'data/fnc/test_stances.csv',
  },
}
