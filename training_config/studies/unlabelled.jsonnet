// Few labels and more text: 1,000 labelled rows, and a student of the blend that reads no other rows, made-up
// ones, or the text of the whole training file. It reads no test rows.
local additions = import 'additions.jsonnet';
local sources = [['none', null], ['made up', 'augment'], ['real', 'data/covid19/train.csv']];

additions {
  configs: [{ config: '../ckd_covid19.jsonnet', name: source[0], settings: { unlabelled: source[1] } } for source in sources],
  settings+: { blend: true, max_instances: 1000, unlabelled_ratio: 3 },
}
