"""What really runs a job. A file here that defines `BACKEND` adds one, named after the file."""

from enclavelab.backends.interface import Backend, Options, Session, Totals
from enclavelab.backends.registry import backend_names, open_backend

__all__ = ["Backend", "Options", "Session", "Totals", "backend_names", "open_backend"]
