# DXPR on whatever is under --data. The dxpr_*.yaml files add the paper's splits.
method: dxpr
steps: 20000
batch: 32
learning_rate: 0.0003
backbone_rate: 0.00006
camera: {projection: pinhole, width: 742, height: 154, fov: 81, up: 4, down: 14}
backbone: {name: dinov2, blocks: 12, trained_blocks: 4}
aggregator: salad
dxpr: {encoding: log, depth_model: default}
