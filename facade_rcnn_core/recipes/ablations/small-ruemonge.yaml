# Facade R-CNN's three modules, each added alone to a small network.
recipe: fast-small
test: ruemonge
repeats: [{seed: 0}, {seed: 1}, {seed: 2}]
rows:
  - {name: baseline}
  - {name: fusion at 0.5, fusion_threshold: 0.5}
  - {name: transconv, changes: {options: {shears: [30, 45], flip: true}}}
  - {name: convex regulariser, changes: {options: {convex_weight: 0.1111}}}
