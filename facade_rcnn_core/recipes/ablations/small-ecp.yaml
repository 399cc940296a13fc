# DeepFacade's symmetric loss, added to a small network.
recipe: fast-small
changes: {sets: [{path: ecp, fold: 0}], box_classes: [window, door, balcony], input_size: 384}
test: ecp
repeats: [{seed: 0}, {seed: 1}, {seed: 2}]
rows:
  - {name: baseline}
  - {name: symmetric loss, changes: {options: {symmetry_weight: 0.17}}}
