"""A finished model: the choice of method, calibration, the threshold and novelty detection."""
