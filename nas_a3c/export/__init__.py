"""Model files for other runtimes, and labelling images with them."""
