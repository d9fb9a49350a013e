import argparse
import asyncio
import os
import platform
import sys
import tempfile
from pathlib import Path

from benchmarks.speed import cases, injection, listener, service, wrap


async def report(title, rows):
    """Prints the rows as they come, and gives whether one missed its limit."""
    print(f"\n{title}")
    missed = False
    async for row in rows:
        print(row, flush=True)
        missed |= row.missed
    return missed


async def main(sizes):
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    with tempfile.TemporaryDirectory(prefix="handrail-speed-", dir="/var/tmp") as folder:
        scratch = Path(folder)
        os.environ.update(
            XDG_CONFIG_HOME=f"{folder}/config", XDG_STATE_HOME=f"{folder}/state", DO_NOT_TRACK="1"
        )
        cases.make_tree(tiny := scratch / "tiny", 1)
        missed = await report("A fresh process", cases.in_a_fresh_process(tiny, scratch))
        missed |= await report("Over MCP", cases.over_mcp(tiny))
        missed |= await report("A secret in requests, against a tunnel", injection.with_a_secret(scratch))
        listener.make_project(project := scratch / "project")
        for backend in ("native", "landlock"):
            missed |= await report(f"The listener on {backend}", listener.stopped_calls(project, backend))
        missed |= await report("The same work in sandlock", listener.in_sandlock(project))
        for files in sizes:
            cases.make_tree(root := scratch / str(files), files)
            os.sync()
            missed |= await report(f"A session on {files:,} files", cases.on_a_tree(root, files))
            cases.make_tree(root := scratch / f"{files}-again", files)
            os.sync()
            missed |= await report(f"The service on {files:,} files", service.through_the_service(root))
            for backend in ("native", "landlock"):
                missed |= await report(
                    f"wrap there, on {backend}", wrap.around_an_agent(root, files, scratch, backend)
                )
    return missed


parser = argparse.ArgumentParser(description="Exits with 1 if a ratio is over its limit.")
parser.add_argument("files", nargs="*", type=int, default=[5000, 50_000], help="workspace sizes")
sys.exit(asyncio.run(main(parser.parse_args().files)))
