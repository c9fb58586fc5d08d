"""One file per design. `settings/designs.py` lists them."""
