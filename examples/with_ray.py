"""Many episodes at once, each in a workspace and a sandbox of its own, wherever Ray finds room."""

import asyncio

import ray

from handrail.adapters.ray import RemoteToolbox

CANDIDATES = ["a + b", "a - b", "a * b", "sum((a, b))"]


async def episode(candidate: str) -> bool:
    async with RemoteToolbox(mode="accept_edits") as box:
        await box.call("write", {"path": "add.py", "content": f"def add(a, b):\n    return {candidate}\n"})
        test = await box.call("bash", {"command": "python3 -c 'import add; assert add.add(2, 3) == 5'"})
        return test.data.get("exit_code") == 0


async def main():
    passed = await asyncio.gather(*map(episode, CANDIDATES))
    print(f"{sum(passed)} of {len(passed)} candidates passed.")


ray.init(include_dashboard=False)
asyncio.run(main())
