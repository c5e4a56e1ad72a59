"""Features from audio files: decoding, spectral frames, segmentation and descriptors."""
