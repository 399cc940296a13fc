# The threshold of fusion.
recipe: facade-rcnn-ablation
test: ruemonge
rows:
  - {name: baseline}
  - {name: T = 0.9, changes: {options: {head: two-box}}, fusion_threshold: 0.9}
  - {name: T = 0.7, changes: {options: {head: two-box}}, fusion_threshold: 0.7}
  - {name: T = 0.5, changes: {options: {head: two-box}}, fusion_threshold: 0.5}
  - {name: T = 0.3, changes: {options: {head: two-box}}, fusion_threshold: 0.3}
  - {name: T = 0.1, changes: {options: {head: two-box}}, fusion_threshold: 0.1}
  - {name: T = 0, changes: {options: {head: two-box}}, fusion_threshold: 0}
