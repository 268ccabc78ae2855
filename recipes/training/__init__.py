"""What the recipes need beyond the trainers of pifa: stages, sampling and the detector."""
