// The paper's group and our best one, each as the teacher of one student, at the size of gl_laptop.jsonnet.
(import 'gl_laptop.jsonnet') + {
  configs: ['../gl_fever_to_fnc.jsonnet', '../best_fever_to_fnc.jsonnet'],
  generations: 1,
}
