// BERT that also learns to restore the words that mark each stance.
(import 'bert.jsonnet') + { settings+:: { student: 'bert_ke' } }
