"""Generated commands run in real bash, where every program is a stub that records its arguments."""

import random
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from handrail.policy.shell import analyse
from handrail.policy.shell.scripts import sed_only_prints

BASH = shutil.which("bash")
STUBS = ("p", "q", "r")
WORDS = [
    "a", "-x", "-", "1", "==", "a#b", "a$", "'b c'", '"d  e"', "''", "\\ a", "a\\\nb", "\\#", "'a'\"b\"c",
    "{}", "$'x\\ty\\x41'", '$"a"', '"a\\"b\\c"', "'$(p no)'", '"\\$(p no)"', "{a,b}c", "x{1..3}",
    "{a,{b,}}", "done", "'\n'", "é", "k=v", "!", "]", "$v", '"$v"', "a${v}b", '"$"', "'\\'", "\\;",
]  # fmt: skip
REDIRECTS = [">out", "2>&1", "2> /dev/null", ">>out", "0</dev/null", "<<<a", "&>out", "<>out", ">&2"]
BODIES = [
    "x",
    " E",
    "Ex",
    "'",
    "$(p 1)",
    "  `q 2`",
    "\\$(r no)",
    '"$(r 3)"',
    "a\\\nb",
    "${u:-$(p 4)}",
    "#$(q 5)",
]
NOISE = [*"'\"\\`$(){}#;&|<>\n !=", "\\\n", "$(", "<<E", "\nE\n", "${u:-", " p ", "))", "[[ ", " ]]"]


class Generator:
    """Makes commands in which every part runs, since the stubs always succeed."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice

    def simple(self):
        words = [
            self.pick(REDIRECTS if self.random.random() < 0.2 else WORDS) for _ in range(self.pick(range(4)))
        ]
        return " ".join([self.pick(["", "", "k=v ", ">out "]) + self.pick([*STUBS, "\\p", "'q'"]), *words])

    def statement(self, depth):
        if depth == 0 or self.random.random() < 0.45:
            return self.simple()
        a, b = self.script(depth - 1), self.script(depth - 1)
        quote, body = self.pick(["E", "'E'", "\\E"]), self.pick(BODIES)
        return self.pick(
            [
                f"( {a} )", f"{{ {a}; }} 2>&1", f"if {a}; then {b}; fi", f"for v in 1 'm n'; do {a}\ndone",
                f"case a in (b|a) {a};; esac", f"{{ f{depth}() {{ {a}; }}; f{depth}; }}", f"k=$( {a} )",
                f'k="a $( {a} ) b"', f"k=${{u:-$( {a} )}}", f"k=`{self.pick(STUBS)} a`", f"{{ ! ! {a}; }}",
                f"{{ {self.simple()} <<{quote} z | q\n{body}\nE\n}}", f"{{ [[ a != $( {a} ) ]] # '\n}}",
                f"while {a}; do {b}; break; done",
            ]
        )  # fmt: skip

    def script(self, depth):
        text = self.statement(depth)
        for _ in range(self.pick(range(3))):
            text += self.pick([" && ", "; ", "\n", " | ", "|", " &&\n", " |& ", " \\\n&& "]) + self.statement(
                depth
            )
        return text

    def damaged(self):
        text = self.script(1)
        for _ in range(self.pick((1, 2))):
            at = self.random.randrange(len(text))
            text = text[:at] + self.pick(NOISE) + text[at + self.pick((0, 1)) :]
        return text


@pytest.fixture
def run(base, ws):
    """Run a command with nothing but the stubs on PATH, and return the calls that they saw."""
    stubs = base / "stubs"
    stubs.mkdir()
    for name in STUBS:
        (stubs / name).write_text(f'#!/bin/sh\nprintf "%s\\0" {name} "$@" > "$RECORDS/$$"\n')
        (stubs / name).chmod(0o755)

    def run(command):
        records = Path(tempfile.mkdtemp(dir=base))
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "timeout": 60, "cwd": ws}
        env = {"PATH": str(stubs), "RECORDS": str(records)}
        subprocess.run([BASH, "--norc", "-c", f"trap wait EXIT\n{command}"], env=env, **options)
        return {tuple(path.read_bytes().decode().split("\0")[:-1]) for path in records.iterdir()} - {()}

    return run


def predicted(analysis):
    return [
        command.words for command in analysis.commands if command.words and command.words[0].text in STUBS
    ]


def fits(words, call):
    known = next((at for at, word in enumerate(words) if not word.literal or word.pattern), None)
    return tuple(word.text for word in words[:known]) == call[:known]


@pytest.mark.parametrize("seed", range(3))
def test_the_analysis_finds_exactly_what_bash_runs(run, seed):
    generator = Generator(seed)
    for _ in range(30):
        command = "v='s  t'; " + generator.script(2)
        analysis, calls = analyse(command), run(command)
        if "Commands follow a here-document inside a substitution." in analysis.opaque:
            continue
        assert not analysis.opaque, command
        assert all(any(fits(words, call) for words in predicted(analysis)) for call in calls), command
        assert all(any(fits(words, call) for call in calls) for words in predicted(analysis)), command


@pytest.mark.parametrize("seed", range(3))
def test_damaged_commands_are_opaque_or_hide_nothing(run, seed):
    generator = Generator(seed)
    compared = 0
    for _ in range(200):
        command = generator.damaged()
        analysis = analyse(command)
        # Damage can make a loop endless, or turn /dev/null into another place.
        if analysis.opaque or "while" in command or "/" in command.replace("/dev/null ", ""):
            continue
        compared += 1
        assert all(any(fits(words, call) for words in predicted(analysis)) for call in run(command)), command
    assert compared > 20


def test_sed_agrees_that_accepted_scripts_reach_no_file():
    sandboxed = ["sed", "--sandbox", "-n", "-e"]
    if subprocess.run([*sandboxed, "p", "/dev/null"], capture_output=True).returncode:
        pytest.skip("needs GNU sed")
    pieces = [*"/[]\\;{}\n#,!^pswey1 ", "s/a/b/", "s/", "w f", "[/]", "/a/", ":a", "b", "a x", "[:alpha:]"]
    choose = random.Random(0)
    scripts = {"".join(choose.choices(pieces, k=choose.randint(2, 8))) for _ in range(20_000)}
    accepted = sorted(script for script in scripts if sed_only_prints(script) and set(script) & set("we"))
    assert len(accepted) > 100
    for script in accepted[:: len(accepted) // 100]:
        done = subprocess.run([*sandboxed, script, "/dev/null"], capture_output=True, text=True)
        assert "sandbox" not in done.stderr, script
