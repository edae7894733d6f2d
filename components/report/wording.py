"""How the page and the terminal both put a result into words."""

from collections import Counter

from components.results import Metrics, Skipped


def figure(value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def minute(time: str | None) -> str:
    return (time or "")[:16].replace("T", " ")


def distance(metrics: Metrics) -> str:
    """A distance means nothing without its extractor, its sample count and the floor."""
    name = "FID" if metrics.extractor == "inception" else "Fréchet distance"
    return (
        f"{name} {figure(metrics.frechet)} ({metrics.extractor}, {metrics.samples:,} "
        f"samples; real images score {figure(metrics.floor)})"
    )


def other_metrics(metrics: Metrics) -> dict[str, str]:
    shares = ("precision", "recall", "density", "coverage")
    return {
        "distance, 95% interval": " to ".join(map(figure, metrics.frechet_interval)),
        "KID": f"{figure(metrics.kid)} ± {figure(metrics.kid_error)}",
        **{name: figure(getattr(metrics, name)) for name in shares},
    }


def skip_reasons(skipped: list[Skipped]) -> str:
    from components.transform.split import DUPLICATE  # not at the top: it brings NumPy

    reasons = Counter(
        "duplicate" if file.reason.startswith(DUPLICATE) else file.reason for file in skipped
    )
    return ", ".join(f"{count:,} × {reason}" for reason, count in reasons.most_common())
