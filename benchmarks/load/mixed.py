"""Calls of every kind on one session, eight at a time, with a fifth of them cancelled at random."""

import asyncio
from typing import Any

from benchmarks.load.ledger import Ledger
from benchmarks.load.trial import Trial, snapshot
from handrail import Toolbox
from handrail.core.settings import AuditSettings
from handrail.pipeline.audit import AuditLog

AT_ONCE = 8


async def run(trial: Trial) -> None:
    workspace = trial.folder("ws", {f"src/m{n}.txt": f"value = {n}\n" * 50 for n in range(20)})
    ledgers = [Ledger(trial, workspace, name) for name in ("one.log", "two.log", "asked.log")]
    original = snapshot(workspace)
    calls = trial.size(10_000, 400)

    async def approver(request: Any) -> str:
        await asyncio.sleep(trial.random.uniform(0, 0.005))
        return "once" if "asked.log" in request.title and trial.random.random() < 0.7 else "deny"

    async def work(box: Toolbox) -> None:
        while trial.statuses.total() < calls:
            stop_after = 10 ** trial.random.uniform(-4, -1.3) if trial.random.random() < 0.2 else None
            if trial.random.random() < 0.25:
                ledger = trial.random.choice(ledgers)
                await ledger.add(box, "edit", "apply_patch", "bash", stop_after=stop_after)
            else:
                await trial.call(box, *any_call(trial), stop_after)

    async with Toolbox(workspace, mode="accept_edits", ask=["write(asked.log)"], approver=approver) as box:
        await asyncio.gather(*(work(box) for _ in range(AT_ONCE)))
        check_audit(trial, box)
        trial.notes.append(f"{sum(ledger.verify() for ledger in ledgers):,} reported edits were looked for")
        await trial.undo_everything(box, original)


def any_call(trial: Trial) -> tuple[str, Any]:
    pick = trial.random.randrange
    source, made, other = f"src/m{pick(20)}.txt", f"made/{pick(4)}/{pick(4)}", f"made/{pick(4)}/{pick(4)}"
    return trial.random.choice(
        [
            ("read", {"path": source}),
            ("read", {"path": made}),
            ("ls", {}),
            ("glob", {"pattern": "**/*.txt"}),
            ("grep", {"pattern": "value = 1"}),
            ("write", {"path": made, "content": trial.unique("text") * trial.random.choice([1, 1, 40_000])}),
            ("copy", {"source": source, "destination": made}),
            ("move", {"source": made, "destination": other}),
            ("delete", {"path": made}),
            ("history", {}),
            ("bash", {"command": f"cat {source} | wc -l"}),
            ("bash", {"command": f"mkdir -p made/{pick(4)} && seq 500 > {made}"}),
            ("bash", {"command": "seq 30000"}),
            ("bash", {"command": "setsid sleep 600 & sleep 600", "timeout": 0.02}),
            ("bash", {"command": "sleep 0.05", "background": True}),
            ("bash", {"command": "echo terminal", "pty": True}),
            ("bash", {"command": f"echo previewed > {source}", "preview": True}),
            ("job_output", {"job": str(pick(1, 30))}),
            ("bash", {"command": "cd .. && cat out*/a.txt; touch out*/a.txt"}),
            ("write", {"path": f"{trial.outside}/new.txt", "content": "x"}),
            ("read", '{"path": '),
            ("no_such_tool", {}),
        ]
    )


def check_audit(trial: Trial, box: Toolbox) -> None:
    audit = AuditLog(str(box.workspace), AuditSettings())
    try:
        trial.require(audit.verify().broken_at is None, "The audit log's chain is broken.")
        recorded = sum(call["status"] is not None for call in audit.calls())
    finally:
        audit.close()
    made = trial.statuses.total()
    trial.require(recorded == made, f"The audit log has the outcomes of {recorded} calls of {made}.")
