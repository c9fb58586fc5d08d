"""Multi-kernel support vector machines, on Gram matrices."""
