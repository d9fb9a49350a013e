"""Changes the files under work/ at random, and prints what it did. It runs as a command.

Each argument is the seed of a few operations, or `wait` for the test to open and close the FIFO `gate`.
"""

import ctypes
import os
import random
import stat
import sys

NAMES = ("a", "b", "e", "out", "x.log", "odd\n\udcff")
SIZES = (1, 1, 1, 1, 9_000, 40_000)
"""In words of 8 bytes. The log and the database each hold contents up to some size themselves."""
CWD, EXCHANGE = -100, 2


def is_folder(path):
    return stat.S_ISDIR(os.lstat(path).st_mode)


def under(folder):
    paths = [f"{folder}/{name}" for name in sorted(os.listdir(folder))]
    return paths + [inner for path in paths if is_folder(path) for inner in under(path)]


class Picker:
    def __init__(self, chance, top):
        self.chance, self.top = chance, top

    def entry(self, fits=lambda path: True):
        return self.chance.choice([*filter(fits, under(self.top))] or [f"{self.top}/a"])

    def folder(self):
        return self.entry(is_folder)

    def file(self):
        return self.entry(lambda path: not is_folder(path))

    def place(self):
        return f"{self.chance.choice([self.top, self.folder()])}/{self.chance.choice(NAMES)}"

    def content(self):
        return f"{self.chance.getrandbits(28):07x}\n".encode() * self.chance.choice(SIZES)


def remove(path):
    for each in reversed([path, *(under(path) if is_folder(path) else ())]):
        os.rmdir(each) if is_folder(each) else os.unlink(each)


def write(path, how, content):
    with open(path, how) as file:
        file.write(content)


def exchange(one, other):
    ctypes.CDLL(None).renameat2(CWD, os.fsencode(one), CWD, os.fsencode(other), EXCHANGE)


def move_over(source, target):
    if not f"{source}/".startswith(f"{target}/"):
        remove(target)
        os.rename(source, target)


def save(path, content):
    write(f"{path}~", "xb", content)
    os.rename(f"{path}~", path)


def fill(path, content):
    os.mkdir(path)
    os.mkdir(f"{path}/a")
    write(f"{path}/a/b", "xb", content)


def change_type(path, content):
    was_folder = is_folder(path)
    remove(path)
    write(path, "xb", content) if was_folder else fill(path, content)


def chmod(path, choice):
    os.chmod(path, ((0o644, 0o755, 0o600, 0o444), (0o755, 0o700, 0o750, 0o555))[os.path.isdir(path)][choice])


def link(source, target):
    if stat.S_ISREG(os.lstat(source).st_mode):
        os.link(source, target)


def act(seed, top="work"):
    chance = random.Random(seed)
    pick = Picker(chance, top)
    operations = (
        lambda: (write, pick.place(), "wb", pick.content()),
        lambda: (write, pick.file(), chance.choice(("ab", "wb", "r+b")), pick.content()),
        lambda: (save, pick.file(), pick.content()),
        lambda: (fill, pick.place(), pick.content()),
        lambda: (os.mkdir, pick.place()),
        lambda: (remove, pick.entry()),
        lambda: (change_type, pick.entry(), pick.content()),
        lambda: (os.rename, pick.file(), pick.place()),
        lambda: (os.rename, pick.folder(), pick.place()),
        lambda: (os.rename, pick.entry(), pick.entry()),
        lambda: (move_over, pick.entry(), pick.entry()),
        lambda: (exchange, pick.entry(), pick.entry()),
        lambda: (chmod, pick.entry(), chance.randrange(4)),
        lambda: (link, pick.file(), pick.place()),
        lambda: (os.symlink, chance.choice(NAMES), pick.place()),
    )
    for _ in range(chance.choice((1, 2, 4, 8))):
        function, *arguments = chance.choice(operations)()
        try:
            function(*arguments)
            outcome = ""
        except OSError as error:
            outcome = error.strerror
        shown = [len(each) if isinstance(each, bytes) else each for each in arguments]
        print(function.__name__, ascii(shown), outcome, flush=True)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        if argument == "wait":
            with open("gate") as gate:
                gate.read()
        else:
            act(argument)
