# An example for params_file:=. It suits a computer that has other work to do, and users who would
# rather miss a box than get a false one. docs/node.md lists every parameter with its default.
/**/facade_parser:
  ros__parameters:
    threads: 2
    score_threshold: 0.7
