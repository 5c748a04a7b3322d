// BERT with topic-grouped attention.
(import 'bert.jsonnet') + { settings+:: { student: 'tga' } }
