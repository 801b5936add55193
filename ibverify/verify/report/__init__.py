"""A run as documents: an HTML page, a LaTeX table and JUnit XML. The page is made from the run's JSON alone.

Within `verify`, this folder may import `runs` and `engine`.
"""

from ibverify.moved import forwarding

__getattr__ = forwarding("verify.report.page", only=("report", "reserve_report", "PAGE", "TABLE"))
