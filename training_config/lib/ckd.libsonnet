// The settings of Li and Caragea (2023) on one of their data sets.
function(name) (import 'base.libsonnet') + {
  settings+:: (import 'data.libsonnet')[name] + { encoder: 'vinai/bertweet-base' },
}
