"""Views of result documents: on a terminal, as a page, and as charts and tables in files."""

from enclavelab.report.reporting import export_report, write_report

__all__ = ["export_report", "write_report"]
