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
    shares = {name: getattr(metrics, name) for name in ("precision", "recall", "density")}
    shares["reach"] = metrics.coverage  # which would be taken for the check of that name
    return {
        "distance, 95% interval": " to ".join(map(figure, metrics.frechet_interval)),
        "KID": f"{figure(metrics.kid)} ± {figure(metrics.kid_error)}",
        **{name: figure(share) for name, share in shares.items()},
    }


def utility(metrics: Metrics) -> str:
    return (
        f"A classifier fitted on samples alone gets {metrics.utility:.0%} of held-out images "
        f"right, and one fitted on real images {metrics.real_utility:.0%}."
    )


def skip_reasons(skipped: list[Skipped]) -> str:
    from components.transform.split import DUPLICATE  # not at the top: it brings NumPy

    reasons = Counter(
        "duplicate" if file.reason.startswith(DUPLICATE) else file.reason for file in skipped
    )
    return ", ".join(f"{count:,} × {reason}" for reason, count in reasons.most_common())
