# GeoUniPR's test on KITTI odometry, for a model trained on KITTI-360.
drives: [sequences/00, sequences/02, sequences/07, sequences/08]
