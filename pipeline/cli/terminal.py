"""A console on which users' text stays text."""

from collections.abc import Iterable
from typing import IO, Any

from rich.console import Console, ConsoleOptions, RenderableType
from rich.segment import Segment
from rich.text import Text

from trainer.progress import inert


class Terminal(Console):
    def __init__(self, file: IO[str], **options: Any) -> None:
        super().__init__(file=file, markup=False, highlight=False, emoji=False, **options)

    def render(
        self, renderable: RenderableType, options: ConsoleOptions | None = None
    ) -> Iterable[Segment]:
        """Every line, cell and progress bar passes through here."""
        if isinstance(renderable, str):
            renderable = inert(renderable)
        elif isinstance(renderable, Text):
            renderable = renderable.copy()
            renderable.plain = inert(renderable.plain)
        return super().render(renderable, options)
