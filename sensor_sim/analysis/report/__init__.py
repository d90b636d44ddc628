"""A bag as one self-contained HTML page."""

from sensor_sim.analysis.report.page import write_report

__all__ = ["write_report"]
