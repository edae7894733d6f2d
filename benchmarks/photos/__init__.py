"""Photographs: the default recipe beside earlier generations and peers."""
