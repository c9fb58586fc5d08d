"""Randomized denoising autoencoders (Ithapu et al. 2015), on arrays."""
