# The shipped model, adapted to your own recordings. Simulated frames keep it general.
method: default
start_from: default
steps: 600
batch: 8
learning_rate: 0.00005
backbone_rate: 0.00002
validate_every: 100
backbone: {name: dinov2, blocks: 8, trained_blocks: 4}
data: {rivals: true, held_out_share: 0.2, simulated_frames: 480, simulated_share: 0.25}
