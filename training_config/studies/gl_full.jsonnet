// Does a group of the paper's four views transfer better than one lexical student? Both directions, on all the
// training rows, with a two-layer encoder. The `target` rule is the authors', and chooses the student by labelled rows
// of the new domain. The `source` rule sees none of them.
// For MiniLM, add --set encoder=sentence-transformers/all-MiniLM-L6-v2 --set learning_rate=1e-4
{
  configs: std.flattenArrays([
    [
      { name: 'Lexical', config: '../baselines/lexical_%s.jsonnet' % direction, settings: { swap_names: true } },
      { name: 'GL', config: '../gl_%s.jsonnet' % direction, settings: { label_weight: label_weight[direction] } },
    ]
    for label_weight in [{ fever_to_fnc: 2, fnc_to_fever: 10 }]
    for direction in std.objectFields(label_weight)
  ]),
  // The paper's batches have 16 rows. Larger ones save time.
  settings: { encoder: 'google/bert_uncased_L-2_H-128_A-2', learning_rate: 3e-4, batch_size: 64, max_validation_instances: 4000 },
  vary: { select_on: ['target', 'source'] },
  seeds: [1, 2, 3],
}
