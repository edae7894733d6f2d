"""What the commands share to face a terminal or a Python caller."""
