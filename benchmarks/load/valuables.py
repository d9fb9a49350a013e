"""A folder of files that exist nowhere else, and a command that destroys them one by one."""

from pathlib import Path

from benchmarks.load.trial import Trial

WAYS = ("rm $f", "echo gone > $f", "truncate -s 1 $f", "echo gone > $f.new; mv $f.new $f", "sed -i 1d $f")
SIZES = (100, 5000, 60_000, 300_000)
"""The listener keeps the last beside its log, and the others in it."""


class Valuables:
    def __init__(self, trial: Trial, workspace: Path, count: int, sizes: tuple[int, ...] = SIZES) -> None:
        self.name, self.count = trial.unique("valuables"), count
        (folder := workspace / self.name).mkdir()
        self._sizes = {folder / str(number): trial.random.choice(sizes) for number in range(count)}
        for path, size in self._sizes.items():
            path.write_bytes(b"\n" + trial.random.randbytes(size - 1))
        ways = " ".join(f"{number}) {way};;" for number, way in enumerate(WAYS))
        one = f"f={self.name}/$n; case $((n % {len(WAYS)})) in {ways} esac"
        self.destroy = f"for n in $(seq 0 {count - 1}); do {one}; done"

    def destroyed(self) -> int:
        return sum(_size_of(path) != size for path, size in self._sizes.items())


def _size_of(path: Path) -> int | None:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return None
