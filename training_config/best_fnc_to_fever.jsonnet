// An entailment model learns from a few FNC rows what unrelated evidence looks like, and is scored on FEVER.
// Needs: allennlp kd-data fnc, and kd-data fever
(import 'gl_fnc_to_fever.jsonnet') + (import 'lib/entailment.libsonnet') + {
  settings+:: {
    views: ['lexical'],
    // FNC's `discuss` repeats the claim with a hedge. Taken for `nei`, it teaches the model to doubt good evidence.
    label_names: { discuss: null },
    max_instances: 1500,
    learning_rate: 6e-5,
  },
}
