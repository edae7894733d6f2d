"""Photographs: the default recipe beside the first generation and two peers."""
