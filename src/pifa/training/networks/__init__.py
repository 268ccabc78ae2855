"""Network layers and the detector. Only this package imports PyTorch."""
