# DXPR's second KITTI split: the first 3,000 frames of sequence 00.
extends: dxpr.yaml
data: {train: [sequences/00], first_frames: 3000}
dxpr: {depth_model: depth-anything/Depth-Anything-V2-Metric-Outdoor-Small-hf, align_scale: false}
