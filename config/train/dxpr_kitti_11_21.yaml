# DXPR's first KITTI split. Sequences 11 to 21 come without poses: put 11.txt to 21.txt, in
# KITTI's format, into pose_folder.
extends: dxpr.yaml
data:
  train: [sequences/11, sequences/12, sequences/13, sequences/14, sequences/15, sequences/16,
    sequences/17, sequences/18, sequences/19, sequences/20, sequences/21]
  pose_folder: kitti_poses
dxpr: {depth_model: depth-anything/Depth-Anything-V2-Metric-Outdoor-Small-hf, align_scale: false}
