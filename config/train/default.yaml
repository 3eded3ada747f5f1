# The shipped model's recipe, sized for two CPU cores. With a GPU, raise batch, steps and
# simulated_frames.
method: default
steps: 3500
batch: 8
learning_rate: 0.0007
backbone_rate: 0.00012
block_decay: 0.85
weight_decay: 0.08
muon: true
validate_every: 250
backbone: {name: dinov2, blocks: 8, trained_blocks: 5}
data:
  held_out: [sequences/04]
  # KITTI road's frames of the validation drive, 0013, and of sequence 04.
  left_out: ["road_stereo:92", "road_stereo:93", "road_stereo:94", "road_stereo:95", "road_stereo:187",
             "road_stereo:188", "road_stereo:189", "road_stereo:20", "road_stereo:21", "road_stereo:22"]
  rivals: true
  held_out_share: 0.1
  simulated_frames: 3000
  simulated_share: 0.375
