# GeoUniPR's training and validation drives of KITTI-360.
extends: geounipr.yaml
data:
  train: [drive_0000_sync, drive_0002_sync, drive_0004_sync, drive_0006_sync, drive_0007_sync]
  held_out: [drive_0010_sync]
  held_out_share: 0
