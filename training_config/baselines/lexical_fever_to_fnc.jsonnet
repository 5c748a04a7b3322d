// What the group must beat: the same run with one student, who reads the text as it is.
(import '../gl_fever_to_fnc.jsonnet') + { settings+:: { views: ['lexical'] } }
