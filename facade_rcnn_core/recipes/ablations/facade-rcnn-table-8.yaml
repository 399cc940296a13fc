# Three R-CNN heads under the same fusion. The mask head fuses its masks itself.
recipe: facade-rcnn-ablation
test: ruemonge
rows:
  - name: RueMonge, baseline
    changes: {options: {head: none}}
  - name: RueMonge, Mask R-CNN
    changes: {options: {head: mask}, fusion_threshold: 1}
  - name: RueMonge, Faster R-CNN
    changes: {options: {head: box}}
  - name: RueMonge, Facade R-CNN
    changes: {options: {head: two-box}}
  - name: Oxford, baseline
    test: oxford
    changes: {<<: &oxford {sets: [{path: oxford}], input_size: 1088, crop: [1088, 832], steps: 10000}}
  - name: Oxford, Mask R-CNN
    test: oxford
    changes: {<<: *oxford, options: {head: mask}, fusion_threshold: 1}
  - name: Oxford, Faster R-CNN
    test: oxford
    changes: {<<: *oxford, options: {head: box}}
  - name: Oxford, Facade R-CNN
    test: oxford
    changes: {<<: *oxford, options: {head: two-box}}
