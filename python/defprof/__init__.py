"""The reports of the defprof profiler as pandas DataFrames, and annotations for programs.

result = defprof.open("r000")
result.hotspots(group_by="rank,function", time_filter=(2, 10))
result.samples().loc[2.0:2.5]
"""

from ._annotate import mark, pause, region, resume
from ._command import Error, ResultWarning, UsageError
from ._notebook import Page, load_ipython_extension
from ._options import FinalizeOptions, ReportOptions
from ._result import Result, open

__all__ = [
    "Error",
    "FinalizeOptions",
    "Page",
    "ReportOptions",
    "Result",
    "ResultWarning",
    "UsageError",
    "load_ipython_extension",
    "mark",
    "open",
    "pause",
    "region",
    "resume",
]
