"""What the voxel markers share: scaling, adjustment, calibration and metrics, on arrays."""
