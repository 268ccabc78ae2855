"""Where input enters, is checked and takes one form."""
