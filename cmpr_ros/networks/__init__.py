"""The torch definition of the encoders."""
