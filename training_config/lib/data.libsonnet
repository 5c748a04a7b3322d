// The settings that name each stance data set, as `allennlp kd-data NAME` lays it out.
local stance(name, labels=['favor', 'against', 'none'], scored_labels=null) = {
  reader: name,
  train: 'data/%s/train.csv' % name,
  validation: 'data/%s/validation.csv' % name,
  test: 'data/%s/test.csv' % name,
  labels: labels,
  scored_labels: scored_labels,
};

{
  am: stance('am'),
  // On this data set alone, the paper averages F1 over all three labels.
  covid19: stance('covid19', scored_labels=['favor', 'against', 'none']),
  pstance: stance('pstance', labels=['favor', 'against']),
}
