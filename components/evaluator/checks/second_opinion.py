"""`second_opinion`: `quality` and `baseline` again, under a network that training never uses.

A model whose critics saw ImageNet features flatters ResNet-18's distance, and probably Inception's
(Kynkäänniemi et al. 2023). Every candidate is asked, since samples do not say how they were made.
"""

from components.evaluator.case import FIRST_ROUND, Case, Finding, NotRun
from components.evaluator.checks.baseline import no_worse
from components.evaluator.checks.quality import near_enough
from components.verdict import nearest_its_limit

# Of the way from the floor to a Gaussian's distance. DINOv2 is far harder to please: a model of
# pixels alone that just meets `quality`'s third stands here.
_SHARE = 0.5


def judge(case: Case) -> Finding:
    if case.settings.extractor == "dinov2":
        raise NotRun("The gate's own extractor is DINOv2.")
    held_out, choice = case.real.held_out, case.dinov2
    count = min(FIRST_ROUND, case.counts(held_out, case.candidate)[0])
    own = near_enough(case, "second_opinion", choice, count, _SHARE, "second_max_fid")
    real = case.images(held_out, choice, count)
    noise = case.distance(real, case.noise_images(choice, count)).value
    figures = {"frechet": own.value, "floor": own.expected, "gaussian": noise, "samples": count}
    parts = [own.check()]
    # Where the served model has seen nearly all held-out images, `baseline` says so.
    if case.baseline and (fair := case.new_to_both):
        count = min(FIRST_ROUND, case.counts(fair, case.candidate, case.rival)[0])
        parts.append(no_worse(case, "second_opinion", choice, count, "second_tolerance").check())
        sets = case.images(fair, choice, count), case.samples(choice, count, fair, case.rival)
        figures["baseline"] = case.distance(*sets).value
    return Finding(nearest_its_limit(parts), {"second_opinion": figures})
