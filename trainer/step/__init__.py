"""One training step: its input, its losses, its optimizer and its replicas."""
