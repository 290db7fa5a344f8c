"""Many images, unattended."""
