"""The web servers' configurations, and the page that they serve."""

import atexit
import os
import random
import shutil
import stat
import tempfile
from pathlib import Path

from enclavelab.research.suite.traffic import Traffic
from enclavelab.research.suite.workload import Unavailable

_APACHE_MODULES = Path("/usr/lib/apache2/modules")
_NOBODY = 65534


def write_page(folder: Path, traffic: Traffic) -> Path:
    """Random bytes, where a server can read them even after it has given up root."""
    site = folder / "site"
    if os.geteuid() == 0 and not _open_to_all(folder):
        site = Path(tempfile.mkdtemp(prefix="enclavelab-site-"))
        atexit.register(shutil.rmtree, site, ignore_errors=True)
    site.mkdir(exist_ok=True)
    site.chmod(0o755)
    page = site / "index.html"
    page.write_bytes(random.Random(traffic.seed).randbytes(traffic.item_bytes))
    page.chmod(0o644)
    return page


def _open_to_all(folder: Path) -> bool:
    return all(each.stat().st_mode & stat.S_IXOTH for each in (folder, *folder.parents))


def nginx(folder: Path, site: Path, port: int) -> list[str]:
    kinds = ("client_body", "fastcgi", "proxy", "scgi", "uwsgi")
    (folder / "nginx.conf").write_text(f"""\
daemon off;
pid nginx.pid;
error_log stderr;
events {{}}
http {{
    access_log off;
    keepalive_requests 1000000000;
    {" ".join(f"{kind}_temp_path temp;" for kind in kinds)}
    server {{
        listen 127.0.0.1:{port} reuseport;
        root {_quoted(site)};
    }}
}}
""")
    return ["-p", "./", "-c", "nginx.conf", "-e", "stderr", "-g", "worker_processes {threads};"]


def apache(folder: Path, site: Path, port: int) -> list[str]:
    """One process of the worker module, in which a thread serves one connection at a time."""
    if not (_APACHE_MODULES / "mod_mpm_worker.so").exists():
        raise Unavailable(f"Apache's worker module is not in {_APACHE_MODULES}")
    (folder / "apache.conf").write_text(f"""\
LoadModule mpm_worker_module {_APACHE_MODULES}/mod_mpm_worker.so
LoadModule authz_core_module {_APACHE_MODULES}/mod_authz_core.so
ServerName localhost
Listen 127.0.0.1:{port}
User #{_NOBODY}
Group #{_NOBODY}
DefaultRuntimeDir .
PidFile apache.pid
ErrorLog /dev/stderr
DocumentRoot {_quoted(site)}
StartServers 1
ServerLimit 1
ThreadLimit ${{threads}}
ThreadsPerChild ${{threads}}
MaxRequestWorkers ${{threads}}
MinSpareThreads 1
MaxKeepAliveRequests 0
""")
    threads = ["-C", "Define threads {threads}"]
    return ["-d", str(folder), "-f", "apache.conf", *threads, "-DFOREGROUND"]


def lighttpd(folder: Path, site: Path, port: int) -> list[str]:
    (folder / "lighttpd.conf").write_text(f"""\
server.bind = "127.0.0.1"
server.port = {port}
server.document-root = {_quoted(site)}
server.upload-dirs = ({_quoted(folder)})
server.max-keep-alive-requests = 65535
server.max-worker = env.LIGHTTPD_WORKERS
""")
    return ["-D", "-f", "lighttpd.conf"]


def _quoted(path: Path) -> str:
    return '"' + str(path).replace('"', '\\"') + '"'
