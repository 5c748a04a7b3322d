// The main table of Li and Caragea (2023): every baseline, AKD and CKD, on three data sets.
local data = import '../lib/data.libsonnet';
local baselines = ['linear', 'fnn', 'bice', 'tan', 'crossnet', 'bert', 'tga', 'bert_ke'];

local on(name) =
  [{ config: '../baselines/%s.jsonnet' % baseline, settings: data[name], generations: 0 } for baseline in baselines] + [
    { config: '../ckd_%s.jsonnet' % name, vary: { method: ['akd'] }, generations: 1 },
    { config: '../ckd_%s.jsonnet' % name, vary: { method: ['ckd'] } },
  ];

{ configs: std.flatMap(on, ['covid19', 'am', 'pstance']), seeds: [1, 2, 3, 4] }
