"""The work folder: its layout, what may lie beside it, how long things stay, and its lineage."""
