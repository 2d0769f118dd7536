"""Real servers for the tests, each started here and bound to loopback."""

import http.client
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import s3fs
from distributed import Security

BIN = Path(sys.executable).parent
SECRET = "not-a-real-secret-4f9a"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def process(*arguments, **options):
    """A process that is killed at the end, with all that it started."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, arguments)), start_new_session=True, **quiet | options) as started:
        try:
            yield started
        finally:
            with suppress(ProcessLookupError):
                os.killpg(started.pid, 9)


def listening_addresses(pid):
    with suppress(psutil.Error):
        family = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
        return {c.laddr for member in family for c in member.net_connections() if c.status == psutil.CONN_LISTEN}
    return set()


def s3_environment(port):
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "eu-west-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_MAX_ATTEMPTS": "1",
    }


@contextmanager
def s3_server():
    port = free_port()
    with process(BIN / "moto_server", "--host", "127.0.0.1", "--port", port):
        wait_until(lambda: is_listening(port))
        options = {"key": "testing", "secret": SECRET, "endpoint_url": f"http://127.0.0.1:{port}"}
        yield port, s3fs.S3FileSystem(**options, client_kwargs={"region_name": "eu-west-1"}, use_listings_cache=False)


@contextmanager
def breakable_link(port, breaks_at):
    """A port that leads to another, until a request contains `breaks_at`. The server behind it keeps its data."""
    listener, links = socket.create_server(("127.0.0.1", 0)), []

    def cut():
        for link in [listener, *links]:
            with suppress(OSError):
                link.shutdown(socket.SHUT_RDWR)
            link.close()

    def relay(source, target, watched):
        with suppress(OSError):
            while chunk := source.recv(65536):
                cut() if watched and breaks_at in chunk else target.sendall(chunk)
            target.shutdown(socket.SHUT_WR)

    def serve():
        with suppress(OSError):
            while True:
                links.extend([listener.accept()[0], socket.create_connection(("127.0.0.1", port))])
                for arguments in ((*links[-2:], True), (*links[:-3:-1], False)):
                    threading.Thread(target=relay, args=arguments, daemon=True).start()

    threading.Thread(target=serve, daemon=True).start()
    try:
        yield listener.getsockname()[1]
    finally:
        cut()


@contextmanager
def http_server(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=partial(server.serve_forever, 0.02), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def file_server(folder):
    """Python's own, which serves no ranges."""
    return http_server(partial(SimpleHTTPRequestHandler, directory=folder))


def faulty_s3(port, fault):
    """A proxy that gives the status `fault(method, path, headers)` in place of the store's reply, unless it is None."""

    class Proxy(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if status := fault(self.command, self.path, self.headers):
                code = {204: "", 403: "AccessDenied", 503: "ServiceUnavailable"}[status]
                content = code and f"<Error><Code>{code}</Code><Message>{code}</Message></Error>"
                headers, content = [("Content-Length", len(content))], content.encode()
            else:
                store = http.client.HTTPConnection("127.0.0.1", port)
                store.request(self.command, self.path, body, {k: v for k, v in self.headers.items() if k != "Expect"})
                reply = store.getresponse()
                status, headers, content = reply.status, reply.getheaders(), reply.read()
                store.close()
            self.send_response_only(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else content)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    return http_server(Proxy)


@contextmanager
def ftp_server(folder):
    port = free_port()
    options = "--interface", "127.0.0.1", "--port", port, "--directory", folder, "--write"
    with process(sys.executable, "-m", "pyftpdlib", *options, "--username", "user", "--password", SECRET):
        wait_until(lambda: is_listening(port))
        yield f"ftp://user:{SECRET}@127.0.0.1:{port}"


def write_certificates(folder):
    """A self-signed certificate that is its own authority, and the variables that point Dask to it."""
    security = Security.temporary()
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in {
        "ca.crt": security.tls_ca_file,
        "tls.crt": security.tls_client_cert,
        "tls.key": security.tls_client_key,
    }.items():
        (folder / name).write_text(text)
    prefix = "DASK_DISTRIBUTED__COMM__"
    return {f"{prefix}REQUIRE_ENCRYPTION": "True", f"{prefix}TLS__CA_FILE": str(folder / "ca.crt")} | {
        f"{prefix}TLS__{role}__{part}": str(folder / name)
        for role in ("SCHEDULER", "WORKER", "CLIENT")
        for part, name in (("CERT", "tls.crt"), ("KEY", "tls.key"))
    }


@contextmanager
def dask_cluster(folder, workers=2, protocol="tcp", environment=None, worker_environment=None):
    """A `dask scheduler` and `dask worker`s, started as a user would. Gives the address and the processes."""
    port, environment = free_port(), os.environ | (environment or {})
    address, local = (
        f"{protocol}://127.0.0.1:{port}",
        ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )
    with ExitStack() as stack:
        scheduler = BIN / "dask", "scheduler", "--protocol", protocol, "--port", port, *local
        started = [stack.enter_context(process(*scheduler, env=environment, cwd=folder))]
        for _ in range(workers):
            worker = BIN / "dask", "worker", address, "--nthreads", 1, "--no-nanny", *local
            started.append(
                stack.enter_context(process(*worker, env=environment | (worker_environment or {}), cwd=folder))
            )
        wait_until(lambda: is_listening(port))
        yield address, started
