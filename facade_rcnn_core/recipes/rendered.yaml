# A few minutes on rendered streets. It needs no data, and shows that training works.
input_size: 512
score_threshold: 0.3
steps: 300
crop: [256, 256]
calibration_photos: 24
sets:
  - {rendered: {count: 200}, hold_out: ["street-1000?0"]}
