# One of three runs on the same frames with the same number of pairs.
extends: default
steps: 60
batch: 8
data: {held_out: [sequences/04], held_out_share: 0, simulated_frames: 0}
