"""The run's report. These are the files of its artifact."""

PAGE = "report.html"
RECORD = "run.json"
