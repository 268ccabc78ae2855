"""The dense mesh of a face, in MediaPipe's numbering."""
