"""Asks each check once, and gives the verdict and the grade. Whatever cannot be judged blocks."""

import importlib
from collections.abc import Sequence
from typing import Any

from components.evaluator import checks, classes, grade, scoring
from components.evaluator.case import CannotJudge, Case, Finding, NotRun
from components.evaluator.extractors import catalog
from components.evaluator.features import Broken
from components.io import deletion
from components.settings import CHECK_NAMES
from components.verdict import Check, ClassRow, Verdict

CHECKS = {name: importlib.import_module(f"{checks.__name__}.{name}") for name in CHECK_NAMES}
_WITHOUT_SAMPLES = ("data", "finite", "lipschitz", "convergence", "replicas", "serving")


def judge(case: Case) -> Verdict:
    """Runs every check that is turned on, and returns the verdict."""
    with deletion.scratch(case.workers.scratch_folder):
        try:
            return _judged(case)
        except Broken as fault:
            return _without_images(case, fault)


def finding_of(name: str, case: Case) -> Finding:
    """Runs one check, and turns NotRun and CannotJudge into its result.

    Any other error propagates: it is our mistake, and says nothing about the model.
    """
    try:
        return CHECKS[name].judge(case)
    except NotRun as why:
        return Finding(Check.not_run(name, str(why)))
    except CannotJudge as why:
        return Finding(Check.failed(name, str(why)))


def _judged(case: Case) -> Verdict:
    settings = case.settings
    # No setting lets through a model that gives no images.
    case.samples("pixels", 16, case.real.training)
    off = [name for name in CHECKS if name in settings.skip]
    found = [Finding(Check.turned_off(n)) if n in off else finding_of(n, case) for n in CHECKS]
    metrics = (
        scoring.score_candidate(case) if catalog.uses_extractor(settings) else scoring.UNSCORED
    )
    metrics = metrics | {key: value for one in found for key, value in one.figures.items()}
    if isinstance(case.candidate, str) and (ends := case.reference.readings[case.candidate].range):
        metrics["output_range"] = list(ends)
    graded = grade.grade_model(case) if settings.grades else None
    return Verdict(
        [one.check for one in found],
        metrics | ({"grade_auc": graded.auc} if graded else {}),
        off,
        classes=_class_rows(case, found),
        grade=graded.grade if graded else None,
        copies=[name for one in found for name in one.copies],
    )


def _without_images(case: Case, fault: Broken) -> Verdict:
    made = {name: Check.not_run(name, "There are no samples to judge.") for name in CHECKS}
    made |= {name: finding_of(name, case).check for name in _WITHOUT_SAMPLES}
    made["quality"] = Check.failed("quality", f"It cannot be scored: {fault}")
    return Verdict(list(made.values()), scoring.UNSCORED)


def _class_rows(case: Case, found: Sequence[Finding]) -> list[ClassRow]:
    """None at all, if no check had a word on any class."""
    if not any(one.classes for one in found):
        return []
    grades = grade.grade_classes(case) if case.settings.grades else {}

    def row(name: str, images: int) -> ClassRow:
        words = [one.classes[name] for one in found if name in one.classes]
        words.append(Check.not_run("", "Its check is turned off by gate.skip."))
        word = min(words, key=lambda one: ("failed", "passed", "not_run").index(one.status))
        status: Any = "not_judged" if word.status == "not_run" else word.status
        return ClassRow(name, status, images, word.message, grades.get(name))

    return [row(*one) for one in classes.real_images(case).items()]
