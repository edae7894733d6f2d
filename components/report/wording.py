"""How the page and the terminal both put a result into words."""

from collections import Counter
from typing import Any

from components.transform.split import DUPLICATE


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
    reason = result.get("why_not_pushed")
    return (
        f"Blessed. Nothing was pushed, because {reason}.{aside}" if reason else f"Blessed.{aside}"
    )


def distance(metrics: dict[str, Any]) -> str:
    """A distance means nothing without its extractor, its sample count and the floor."""
    name = "FID" if metrics["extractor"] == "inception" else "Fréchet distance"
    return (
        f"{name} {figure(metrics['frechet'])} ({metrics['extractor']}, {metrics['samples']:,} "
        f"samples; real images score {figure(metrics['floor'])})"
    )


def skip_reasons(skipped: list[dict[str, str]]) -> str:
    reasons = Counter(
        "duplicate" if file["reason"].startswith(DUPLICATE) else file["reason"] for file in skipped
    )
    return ", ".join(f"{count:,} × {reason}" for reason, count in reasons.most_common())
