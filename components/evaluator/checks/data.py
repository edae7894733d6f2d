"""`data`: the data has not changed too much. The DataCheck step judges it, before training."""

from components.evaluator.case import Case, Finding, NotRun


def judge(case: Case) -> Finding:
    if not case.data_check:
        raise NotRun("Only a pipeline run has earlier data.")
    return Finding(case.data_check)
