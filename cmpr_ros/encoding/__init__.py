"""The ONNX model at run time."""
