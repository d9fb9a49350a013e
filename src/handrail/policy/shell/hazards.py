"""Recognises commands that the floor or the `strict` preset refuses, whatever their paths lead to."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from handrail.policy.shell.model import Hazard, Word
from handrail.policy.shell.options import read_arguments
from handrail.policy.shell.programs import family_of, name_of

DOWNLOAD_TO_SHELL = Hazard("floor", "download_to_shell", "It runs a download as a shell script.")
SOCKET_REDIRECT = Hazard("strict", "network_client", "A redirect opens a network connection.")

DOWNLOADERS = {
    "curl", "curlie", "wget", "wget2", "aria2c", "axel", "fetch", "http", "https", "httpie", "xh", "lynx",
    "w3m", "links", "elinks", "nc", "ncat", "netcat", "socat", "telnet", "ftp", "tftp", "lftp",
}  # fmt: skip
_CLASSES = (
    (
        Hazard("floor", "privilege", "{} runs commands as another user."),
        "sudo sudoedit su doas pkexec run0 runuser",
    ),
    (Hazard("floor", "shutdown", "{} stops or restarts the machine."), "shutdown reboot halt poweroff"),
    (
        Hazard("strict", "network_client", "{} is a network client; use the fetch tool instead."),
        " ".join(DOWNLOADERS) + " ssh scp sftp http-prompt chrome chromium firefox safari",
    ),
    (
        Hazard("strict", "package_manager", "{} manages the system's packages."),
        "apt apt-get apt-cache aptitude dpkg dnf yum rpm zypper pacman yay paru makepkg apk emerge portage "
        "opkg pkg pkg_add pkg_delete snap flatpak brew port nix-env home-manager",
    ),
    (
        Hazard("strict", "system", "{} changes the system's disks or services."),
        "mount umount mkfs mke2fs mkswap swapon swapoff fdisk sfdisk parted wipefs losetup systemctl service "
        "chkconfig launchctl crontab at batch modprobe insmod rmmod",
    ),
    (
        Hazard("strict", "firewall", "{} changes the firewall or the network's set-up."),
        "iptables ip6tables iptables-restore iptables-nft iptables-legacy nft ufw firewall-cmd pfctl ip "
        "ifconfig route",
    ),
)
_BY_NAME = {name: hazard for hazard, names in _CLASSES for name in names.split()}
_FLOOR_NAMES = [*(name for name, hazard in _BY_NAME.items() if hazard.level == "floor"), "rm", "chmod"]
_STOPPING = {
    **dict.fromkeys(("systemctl", "loginctl"), ("poweroff", "reboot", "halt", "kexec", "soft-reboot")),
    **dict.fromkeys(("init", "telinit"), ("0", "6")),
}
_INSTALLING = {"install", "i", "in", "add", "update", "up", "upgrade", "link"}


def hazards_of(words: Sequence[Word]) -> Iterator[Hazard]:
    name = name_of(words[0])
    name = "mkfs" if name.startswith("mkfs.") else name
    texts = [word.text for word in words[1:]]
    if hazard := _BY_NAME.get(name):
        yield hazard._replace(reason=hazard.reason.format(name))
    if name in _STOPPING and any(text.removesuffix(".target") in _STOPPING[name] for text in texts):
        yield Hazard("floor", "shutdown", f"This {name} command stops or restarts the machine.")
    if any(map(_sets_id, _modes(name, words[1:]))):
        yield Hazard("floor", "setuid", f"This {name} command sets the setuid or setgid bit.")
    if _installs_globally(family_of(words[0]), texts):
        yield Hazard("strict", "global_install", f"This {name} command installs outside the project.")
    if name == "go" and "test" in texts and any(re.match(r"--?(tool)?exec(=|$)", text) for text in texts):
        yield Hazard("strict", "test_exec", "go test -exec runs a program of the caller's choice.")


def likely_program(word: Word) -> Word:
    """A guess at a program name that is not literal, such as `$(which sudo)` or `/bin/su?o`."""
    if word.text in ("$SHELL", "${SHELL}", "$BASH", "${BASH}", "$0"):
        return Word("bash")
    if word.computed:
        spelled = re.split(r"""[\s/(){}`'"]+|:?-""", word.text[-256:])
        return next((Word(name) for name in spelled if name in _FLOOR_NAMES), word)
    pattern = word.pattern[-256:].rpartition("/")[2]
    if not pattern.strip("*?"):
        return word
    return next((Word(name) for name in _FLOOR_NAMES if fnmatchcase(name, pattern)), word)


def _modes(name: str, words: Sequence[Word]) -> list[Word]:
    if name == "install":
        return read_arguments(words, "-m= --mode=").values("-m --mode")
    if name != "chmod":
        return []
    found = read_arguments(words, "-Rcfvh --reference=")
    dashed = [word for word in dict.fromkeys(found.unknown) if not word.text.startswith("--")]
    return dashed or ([] if found.has("--reference") else found.operands[:1])


def _sets_id(mode: Word) -> bool:
    numeric = r"[+=]?0*+[2-7][0-7]{3}"
    return any(
        re.fullmatch(numeric, clause) or re.search(r"[+=][rwxXt]*+s", clause)
        for clause in mode.text.split(",")
    )


def _installs_globally(name: str, texts: Sequence[str]) -> bool:
    if name in ("npm", "pnpm", "bun", "yarn"):
        everywhere = {"-g", "--global", "--global=true", "--location=global", "global"}
        return not _INSTALLING.isdisjoint(texts) and not everywhere.isdisjoint(texts)
    if name in ("cargo", "gem", "go", "pipx"):
        return [text for text in texts if not text.startswith(("-", "+"))][:1] == ["install"]
    return (name == "pip" or (name == "python" and "pip" in texts)) and {"install", "--user"} <= set(texts)
