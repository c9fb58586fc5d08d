"""What is done to scans before any method sees them, all of it learned from training rows."""
