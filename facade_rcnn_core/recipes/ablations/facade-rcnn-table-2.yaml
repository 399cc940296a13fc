# The main comparison on RueMonge.
recipe: facade-rcnn-ruemonge
test: ruemonge
rows:
  - {name: FCN, changes: {model: fcn}}
  - {name: PSPNet, changes: {model: pspnet}}
  - {name: DeepLabV3, changes: {model: deeplabv3}}
  - {name: DeepLabV3+, changes: {model: deeplabv3+}}
  - {name: Facade R-CNN}
