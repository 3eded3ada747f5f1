# DXPR's first KITTI split, for a model trained on sequences 11 to 21.
drives: [sequences/00, sequences/01, sequences/02, sequences/03, sequences/04, sequences/05,
  sequences/06, sequences/07, sequences/08, sequences/09, sequences/10]
