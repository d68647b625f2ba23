"""Time every command and public call at two sizes: python benchmarks/everything.py DATA

DATA holds parallel/ntrex and parallel/sib200. Further arguments choose the rows whose names contain them.
A command is a new process, start-up included. A call is timed in a process that has made it once already.
"""

import argparse
import json
import logging
import os
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing import get_context
from pathlib import Path

from everything_jobs import CASES, JOBS, MODELS, names, write_inputs

SCALES = (1, 10)
MOST_RATIO = 12
_QUICK_SECONDS = 1
# ru_maxrss is in kilobytes on Linux and in bytes on macOS.
_MEGABYTE = 1e6 if sys.platform == "darwin" else 1e3


class StandIn(BaseHTTPRequestHandler):
    """A chat endpoint that answers at once, so that only the client is timed."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "aya"}}
        body = json.dumps({"choices": [choice]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def sized(line, folder):
    """A folder of inputs is named after its scale."""
    return line.replace("CASES", str(CASES * int(folder.name)))


def clear(folder):
    shutil.rmtree(folder / "out", ignore_errors=True)
    (folder / "out").unlink(missing_ok=True)


def run_command(command, folder, cpu):
    """Seconds and peak megabytes. This process stays small, since a child's peak starts from it."""
    clear(folder)
    arguments, _, source = sized(command, folder).partition(" < ")
    with (folder / (source or os.devnull)).open() as given, (folder / "log").open("w") as log:
        start, program = time.perf_counter(), [sys.executable, "-m", "pixlm", *shlex.split(arguments)]
        process = subprocess.Popen(program, cwd=folder, stdin=given, stdout=subprocess.DEVNULL, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError((folder / "log").read_text()[-500:])
    return (
        usage.ru_utime + usage.ru_stime if cpu else time.perf_counter() - start,
        usage.ru_maxrss / _MEGABYTE,
    )


def run_call(call, folder, cpu=False, tries=1):
    """The same for a line of Python, in a worker. A quick call is noisy, so it gets the best of three."""
    logging.getLogger("pixlm").setLevel(logging.ERROR)
    os.chdir(folder)
    scope, clock, times = names(), time.process_time if cpu else time.perf_counter, []
    while len(times) < tries and sum(times) < _QUICK_SECONDS:
        clear(folder)
        start = clock()
        eval(sized(call, folder), scope)
        times.append(clock() - start)
    return min(times), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / _MEGABYTE


def new_worker():
    return ProcessPoolExecutor(1, get_context("spawn"))


def measure(job, folders, shared, options):
    """The row's cells, and its ratio. The shared worker saves importing torch for each call."""
    for name, making in MODELS.items():
        if f"../models/{name}" in job.call and not (folders[0].parent / "models" / name).exists():
            shared.submit(run_call, making.replace("OUT", f"'../models/{name}'"), folders[0]).result()
    folders, calls, commands = folders if job.input else folders[:1], [], []
    if job.call:
        with ExitStack() as stack:
            # With no command to give the peak, it comes from a worker that has done nothing else.
            worker = shared if job.command else stack.enter_context(new_worker())
            worker.submit(run_call, job.call, folders[0]).result()
            calls = [worker.submit(run_call, job.call, folder, options.cpu, 3).result() for folder in folders]
    if job.command and not job.call:
        commands = [sorted(run_command(job.command, folders[0], options.cpu) for _ in range(5))[2]]
    elif job.command and not options.calls:
        commands = [run_command(job.command, folder, options.cpu) for folder in folders]
    ratio = calls[1][0] / calls[0][0] if len(calls) == 2 else 0
    times = (
        " → ".join(f"{seconds:.{digits}f}" for seconds, _ in runs)
        for runs, digits in ((commands, 2), (calls, 3))
    )
    peaks = " → ".join(f"{peak:,.0f}" for _, peak in (commands if job.command else calls))
    return [job.input, *times, f"{ratio:.1f}" if ratio else "", peaks], ratio


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("rows", nargs="*", default=[""])
    parser.add_argument("--cpu", action="store_true", help="count CPU seconds, on a busy machine")
    parser.add_argument("--calls", action="store_true", help="leave out the commands, which is much quicker")
    options = parser.parse_args()
    jobs = [job for job in JOBS if any(part in job.name for part in options.rows)]
    if not jobs:
        parser.error(f"the rows are: {'; '.join(job.name for job in JOBS)}")
    server = ThreadingHTTPServer(("127.0.0.1", 0), StandIn)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    endpoint, faults = f"http://127.0.0.1:{server.server_port}/v1", []
    with tempfile.TemporaryDirectory() as scratch, new_worker() as shared:
        folders = [Path(scratch, str(scale)) for scale in SCALES]
        list(shared.map(write_inputs, [options.data.resolve()] * len(SCALES), folders, SCALES))
        print("| Job | Small input | Command s | Call s | Ratio | Peak MB |\n|---|---|--:|--:|--:|--:|")
        for job in jobs:
            job = job._make(field.replace("ENDPOINT", endpoint) for field in job)
            try:
                cells, ratio = measure(job, folders, shared, options)
            except Exception as error:  # one broken row should not cost the others
                faults.append(f"{job.name} failed: {error!r}")
                continue
            print(f"| `{job.name}` | {' | '.join(cells)} |", flush=True)
            if ratio > MOST_RATIO:
                faults.append(f"{job.name} took {ratio:.1f} times as long on ten times the input.")
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
