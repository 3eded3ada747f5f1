# DXPR on the Boreas drives that --data names.
extends: dxpr.yaml
camera: {width: 336, height: 112, up: 12, down: 18}
dxpr: {depth_model: depth-anything/Depth-Anything-V2-Metric-Outdoor-Small-hf, align_scale: true}
