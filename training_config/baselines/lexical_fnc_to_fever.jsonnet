// What the group must beat: the same run with one student, who reads the text as it is.
(import '../gl_fnc_to_fever.jsonnet') + { settings+:: { views: ['lexical'] } }
