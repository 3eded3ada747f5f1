"""The commands: options in, results out."""
