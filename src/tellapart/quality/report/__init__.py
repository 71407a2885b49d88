"""One self-contained page on how a model did."""

from tellapart.quality.report.findings import Findings
from tellapart.quality.report.page import MARK, write_report

__all__ = ["MARK", "Findings", "write_report"]
