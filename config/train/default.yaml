# The shipped model's settings, sized for two CPU cores. With a GPU, raise batch, steps and
# simulated_frames.
method: default
steps: 3300
batch: 8
learning_rate: 0.0012
backbone_rate: 0.00012
block_decay: 0.75
weight_decay: 0.08
validate_every: 250
backbone: {name: dinov2, blocks: 8, trained_blocks: 6}
data:
  held_out: [sequences/04]
  held_out_share: 0.1
  simulated_frames: 1200
  simulated_share: 0.375
