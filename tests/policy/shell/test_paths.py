"""The paths that commands name. Nothing here is run."""

import pytest

from handrail.policy.shell import analyse

FLAGS = ("recursive", "glob", "redirect", "computed", "names_only", "follows_links", "stored")


def described(use):
    flags = [flag for flag in FLAGS if getattr(use, flag)] + ([] if use.certain else ["maybe"])
    return " ".join([use.access, use.path, *flags])


@pytest.mark.parametrize(
    "command, wanted",
    [
        ("cat a - < b > c 2>/dev/null", ["read b redirect", "write c redirect", "read a"]),
        ("grep /etc/passwd a", ["read a"]),
        ("grep -f a b", ["read b", "read a"]),
        ("grep -R x", ["read . recursive follows_links"]),
        ("grep .e* a", ["read a", "read .e* glob maybe"]),
        ("echo /etc/passwd ../*", ["read ../* glob names_only maybe"]),
        ("ls", ["read . names_only"]),
        (
            "cat ~/a $HOME/b \"${HOME}\"/c '~/d' $PWD/e",
            [f"read {p}" for p in ("~/a", "~/b", "~/c", "./~/d", "./e")],
        ),
        ("cat '[a]'*.py '*'", ["read [[]a]*.py glob", "read *"]),
        ("cat .[^a]nv .e[[:alpha:]]v", ["read .[!a]nv glob", "read .e*v glob"]),
        ("cat .e{n,}v", ["read .env", "read .ev"]),
        ("cat a/$x.py", ["read a/*.py glob computed"]),
        ("for f in ../*; do cat $f; done", ["read ../* glob names_only maybe", "read ../* glob"]),
        ("sed -i s/a/b/ f", ["write f"]),
        ("sort -o f a", ["read a", "write f"]),
        ("jq --rawfile x a . b", ["read b", "read a"]),
        ("cp -r a b", ["read a recursive", "write b"]),
        ("mv -t d a", ["delete a recursive", "write d"]),
        ("dd if=a of=b", ["read a", "write b"]),
        ("chmod -R 755 a", ["write a recursive"]),
        ("rm a", ["delete a"]),
        ("git diff --no-index a ../b", ["read a recursive", "read ../b recursive"]),
        ("git show HEAD:.env", ["read .env maybe", "read HEAD:.env stored"]),
        ("git commit -m /etc/passwd", []),
        ("find a -name x -delete", ["read a recursive names_only", "write a recursive"]),
        ("find a -exec cat {} +", ["read a recursive names_only", "read a recursive"]),
        ("./x --in=a -v @b https://example.invalid", ["read ./x", "read a maybe", "read b maybe"]),
    ],
)
def test_paths(command, wanted):
    assert [described(use) for use in analyse(command).paths] == wanted


@pytest.mark.parametrize(
    "command, wanted",
    [
        ("cd a && cat f", {"a"}),
        ("cd a; cat f", {".", "a"}),
        ("set -eu; cd a; cat f", {"a"}),
        ("set -e; set +e; cd a; cat f", {".", "a"}),
        ("set -e; { cd a; cat f; } || x", {".", "a"}),
        ("env -C a cat f $PWD/g", {".", "a"}),
        ("cd a || cat f", {"."}),
        ("cd a || exit 1; cat f", {"a"}),
        ("! cd a || cat f", {"a"}),
        ("cd a && cd ../b && cat f", {"b"}),
        ("cd a && cd /b && cat f", {"/b"}),
        ("cd && cat f", {"~"}),
        ("cd ~/.. && cat f", {"~/.."}),
        ("cd '~' && cat f", {"./~"}),
        ("(cd a); cd b | true; cd c & cat f", {"."}),
        ("{ cd a; } && cat f", {"a"}),
        ("command cd a && cat f", {"a"}),
        ("env cd a && cat f", {"."}),
        ("if cd a; then cat f; fi", {"a"}),
        ("if x; then cd a; fi; cat f", {".", "a"}),
        ("up() { cd ..; }; up; cat f", {".", ".."}),
        ("env -C a cat f", {"a"}),
        ("git -C a -C b blame f", {"a/b"}),
        ("cd a && bash -c 'cd b && cat f'", {"a/b"}),
        ("cd $x && cat f", None),
        ("cd - && cat f", None),
        ("while x; do cd ..; done; cat f", None),
    ],
)
def test_folders(command, wanted):
    (use,) = [use for use in analyse(command).paths if use.path == "f"]
    assert (use.folders and set(use.folders)) == wanted


def test_a_repeated_command_is_judged_again_in_a_new_folder():
    found = analyse("cat f; cat f; cd a || exit; cat f; ls")
    assert [use.folders for use in found.paths if use.path == "f"] == [(".",), ("a",)]
