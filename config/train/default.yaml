# The shipped model. On a CPU, add --batch 8 --steps 1000 for a working model in about an hour.
method: default
validate_every: 500
steps: 4500
batch: 64
learning_rate: 0.002
backbone_rate: 0.00012
block_decay: 0.75
weight_decay: 0.08
backbone: {name: dinov2, blocks: 8, trained_blocks: 8, drop_path: 0.12}
data:
  held_out: [sequences/04]
  held_out_share: 0.1
  simulated_frames: 7200
  simulated_share: 0.4
