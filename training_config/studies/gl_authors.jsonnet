// Does a group beat one lexical student in the authors' own regime? Mini BERT in both directions, at a size for a CPU.
// The models from FNC are also scored on the 400 FEVER rows that the authors published. docs/papers.md says where to
// put those. To go without them, add --set other_tests=null
local authors = import '../lib/gl_authors.libsonnet';
local published = { other_tests: { "The authors' rows": 'data/fever/authors_lexical.jsonl' } };

{
  rates:: authors.mini_settings,
  configs: authors.pair('fnc_to_fever', $.rates.fnc_to_fever + published) + authors.pair('fever_to_fnc', $.rates.fever_to_fnc),
  settings: authors.settings { encoder: authors.mini_bert, epochs: 8, max_instances: 40000, max_validation_instances: 2000 },
  seeds: [1, 2, 3],
}
