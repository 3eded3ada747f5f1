# GeoUniPR's test drives of KITTI-360.
drives: [drive_0003_sync, drive_0005_sync, drive_0009_sync]
