# The baseline of Facade R-CNN's section 5: none of its three modules, and no augmentation.
base: facade-rcnn-ruemonge
options: {shears: [], flip: false, head: none, convex_weight: 0}
augmentation: {scale: [1, 1], flip: false, colour: 0}
