"""Finds the images that show one picture: saved again, edited, or shot in a burst."""
