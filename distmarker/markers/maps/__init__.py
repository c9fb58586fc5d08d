"""Where in the brain a marker draws its evidence."""
