// Each student taught by the last generation, or by all earlier ones, on the winner of recipes.jsonnet.
local additions = import 'additions.jsonnet';

(import 'recipes.jsonnet') + {
  settings: additions.settings,
  vary: { ensemble: [1, 'generations'] },
  generations: 3,
}
