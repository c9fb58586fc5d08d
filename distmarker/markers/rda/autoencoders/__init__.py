"""Trains and runs stacks of small denoising autoencoders, on arrays. Start at `trainer.py`."""
