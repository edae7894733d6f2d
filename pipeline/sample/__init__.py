"""The bundled data set. LICENSE.md beside this file gives its credit and licence."""

from pathlib import Path

ARCHIVE = Path(__file__).with_name("fashion-mnist.zip")
