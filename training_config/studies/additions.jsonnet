// What each addition to calibrated distillation gives, on the winner of recipes.jsonnet. It reads no test rows.
local recipes = import 'recipes.jsonnet';
local additions = [
  ['student', {}],
  ['ensemble', { ensemble: 3 }],
  ['augment', { unlabelled: 'augment' }],
  ['blend', { blend: true }],
  ['blend and augment', { blend: true, unlabelled: 'augment' }],
];

{
  configs: [{ config: recipes.configs[0], name: own[0], settings: own[1] } for own in additions],
  settings: recipes.settings { learning_rate: 1e-3 },
  generations: 1,
  seeds: recipes.seeds,
}
