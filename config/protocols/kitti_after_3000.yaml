# DXPR's second KITTI split, for a model trained on the start of sequence 00.
drives: [sequences/00, sequences/02, sequences/05, sequences/06, sequences/08]
trained_on: sequences/00
trained_frames: 3000
