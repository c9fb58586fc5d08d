"""Randomized denoising autoencoders (Ithapu et al. 2015). Start at `method.py`."""
