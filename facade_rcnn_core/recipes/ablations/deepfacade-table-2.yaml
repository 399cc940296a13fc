# DeepFacade's three rows on ECP, over five folds.
recipe: deepfacade-ecp
test: ecp
repeats:
  - {sets: {fold: 0}}
  - {sets: {fold: 1}}
  - {sets: {fold: 2}}
  - {sets: {fold: 3}}
  - {sets: {fold: 4}}
rows:
  - {name: FCN-8s, changes: {options: {symmetry_weight: 0, detector: false}}}
  - {name: with the symmetric loss, changes: {options: {detector: false}}}
  - {name: refined by the RPN}
