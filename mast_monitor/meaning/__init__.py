"""What a step does, worked out once for all detectors."""
