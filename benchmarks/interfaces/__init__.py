"""The command line and Python, each beside the least that kubectl or a bare Job could do."""

from benchmarks.interfaces import arrays, logs, one_job, pipelines, teams, uploads

SCENARIOS = {
    "one-job": one_job.run,
    "array": arrays.submit,
    "long-array": arrays.follow,
    "pipeline": pipelines.handover,
    "long-pipeline": pipelines.whole,
    "logs": logs.run,
    "code": uploads.run,
    "teams": teams.run,
}
