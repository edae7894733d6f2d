"""How the page and the terminal both put a result into words."""

from typing import Any


def figure(value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def headline(result: dict[str, Any]) -> str:
    failed = [check["name"] for check in result["checks"] if check["status"] == "failed"]
    off = result.get("turned_off")
    aside = f" Turned off: {', '.join(off)}." if off else ""
    if failed:
        return (
            f"Blocked by {', '.join(failed)}.{' Nothing was pushed.' * ('model' in result)}{aside}"
        )
    if result.get("pushed_version"):
        return f"Blessed, and pushed as version {result['pushed_version']}.{aside}"
    return f"Blessed.{' It is already served, so nothing was pushed.' * ('model' in result)}{aside}"


def distance(metrics: dict[str, Any]) -> str:
    """A distance means nothing without its extractor, its sample count and the floor."""
    name = "FID" if metrics["extractor"] == "inception" else "Fréchet distance"
    return (
        f"{name} {figure(metrics['frechet'])} ({metrics['extractor']}, {metrics['samples']:,} "
        f"samples; real images score {figure(metrics['floor'])})"
    )
