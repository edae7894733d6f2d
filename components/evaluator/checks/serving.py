"""`serving`: the export answers real requests. The ServingCheck step judges it, after these."""

from components.evaluator.case import Case, Finding, NotRun


def judge(case: Case) -> Finding:
    raise NotRun("Only a pipeline run checks the export.")
