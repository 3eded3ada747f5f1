# GeoUniPR's validation drive of KITTI-360.
drives: [drive_0010_sync]
