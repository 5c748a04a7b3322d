// A group as teacher, with and without unlabelled rows of the new domain, at the size of gl_laptop.jsonnet.
(import 'gl_laptop.jsonnet') + {
  configs: ['../gl_fever_to_fnc.jsonnet', '../best_fever_to_fnc.jsonnet'],
  generations: 1,
}
