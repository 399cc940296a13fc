# Transconv: which transformations, and how deep.
recipe: facade-rcnn-ablation
test: ruemonge
rows:
  - {name: baseline}
  - {name: shear, changes: {options: {shears: [30, 45]}}}
  - {name: flip, changes: {options: {flip: true}}}
  - {name: rotate, changes: {options: {rotate: true}}}
  - {name: shear + flip, changes: {options: {shears: [30, 45], flip: true}}}
  - {name: shear + flip + rotate, changes: {options: {shears: [30, 45], flip: true, rotate: true}}}
  - {name: shear + flip to stage 1, changes: {options: {shears: [30, 45], flip: true, depth: 1}}}
  - {name: shear + flip to stage 2, changes: {options: {shears: [30, 45], flip: true, depth: 2}}}
  - {name: shear + flip to stage 3, changes: {options: {shears: [30, 45], flip: true, depth: 3}}}
  - {name: shear + flip to stage 4, changes: {options: {shears: [30, 45], flip: true, depth: 4}}}
