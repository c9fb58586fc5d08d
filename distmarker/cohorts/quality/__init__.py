"""Quality control: what is measured of each scan, and what is made of it."""
