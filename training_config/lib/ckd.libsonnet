// The settings of Li and Caragea (2023) on one of their data sets, as `allennlp kd-data NAME` lays it out.
function(name) (import 'base.libsonnet') + {
  settings+:: {
    reader: name,
    labels: ['favor', 'against', 'none'],
    train: 'data/%s/train.csv' % name,
    validation: 'data/%s/validation.csv' % name,
    test: 'data/%s/test.csv' % name,
    encoder: 'vinai/bertweet-base',
  },
}
