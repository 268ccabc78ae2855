"""What is made of faces: result formats, crops and drawings."""
