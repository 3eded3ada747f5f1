# GeoUniPR on whatever is under --data. geounipr_kitti360.yaml adds the paper's split.
method: geounipr
steps: 20000
batch: 32
learning_rate: 0.0005
backbone_rate: 0.0005
camera: {projection: pinhole, width: 224, height: 224, fov: 81, up: 4, down: 14}
backbone: {name: dino, blocks: 12, trained_blocks: 12, lora_rank: 16}
aggregator: salad
channels: [depth, intensity, normal_ratio]
loss: {kind: sc_hard, radius: 20, temperature: 0.07}
