"""The multi-view ASM."""
