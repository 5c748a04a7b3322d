// Li and Caragea (2023) on the number of bins by which the teacher's temperature is chosen.
(import 'ablation.jsonnet') + { vary: { bins: [5, 10, 15] } }
