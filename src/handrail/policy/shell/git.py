"""Judges `git`: its global options, and the subcommands that only read."""

import re
from collections.abc import Sequence
from dataclasses import replace

from handrail.policy.shell.model import PathUse, Word
from handrail.policy.shell.options import Arguments, read_arguments, tail
from handrail.policy.shell.usage import HERE, ProgramUsage, below, paths, possible_paths

_GLOBAL = (
    "-P -Cc= --no-pager --no-optional-locks --literal-pathspecs --no-replace-objects --git-dir< --work-tree< "
    "--namespace= --config-env= --attr-source="
)
_DIFF = (
    "-pusRabwWzrt -SG= -UMCB? -I= --patch --no-patch --raw --stat? --stat-width= --numstat --shortstat "
    "--dirstat? --summary --compact-summary --patch-with-stat --name-only --name-status --unified? --color? "
    "--no-color --color-words? --color-moved? --word-diff? --word-diff-regex= --check --full-index --binary "
    "--abbrev? --find-renames? --find-copies? --find-copies-harder --no-renames --diff-filter= --relative? "
    "--pickaxe-all --pickaxe-regex --text --ignore-space-at-eol --ignore-cr-at-eol --ignore-space-change "
    "--ignore-all-space --ignore-blank-lines --function-context --exit-code --quiet --no-ext-diff "
    "--no-textconv --ignore-submodules? --submodule? --no-prefix --src-prefix= --dst-prefix= --minimal "
    "--patience --histogram --diff-algorithm= --inter-hunk-context= --cached --staged --merge-base "
    "--stat-count= --indent-heuristic --no-indent-heuristic --no-relative --no-color-moved "
)
_LOG = _DIFF + (
    "-#iEFPgmc -nL= --oneline --graph --all --branches? --tags? --remotes? --decorate? --no-decorate "
    "--format? --pretty? --abbrev-commit --no-abbrev-commit --no-abbrev --date= --relative-date --max-count= "
    "--skip= --since= --after= --until= --before= --author= --committer= --grep= --all-match --invert-grep "
    "--regexp-ignore-case --extended-regexp --fixed-strings --perl-regexp --merges --no-merges --follow "
    "--first-parent --reverse --topo-order --date-order --author-date-order --full-history --left-right "
    "--simplify-by-decoration --simplify-merges --ancestry-path? --cherry --cherry-pick --cherry-mark --not "
    "--left-only --right-only --boundary --parents --children --source --walk-reflogs --no-walk? --count "
    "--max-parents= --min-parents= --no-notes --cc --diff-merges= --exclude= --objects --root --no-commit-id "
    "--full-diff --reflog --notes? --show-notes? --use-mailmap --remove-empty --bisect"
)
_REFS = (
    "--list --contains --no-contains --merged --no-merged --points-at= --sort= --format= --color? --no-color "
    "--column? --no-column --ignore-case "
)
_READING = {
    **dict.fromkeys(("log", "show", "whatchanged", "rev-list", "diff-tree", "range-diff"), _LOG),
    **dict.fromkeys(("reflog", "reflog show", "stash list", "stash show"), _LOG),
    **dict.fromkeys(("diff", "diff-index", "diff-files"), _DIFF + "--no-index"),
    **dict.fromkeys(
        ("blame", "annotate"),
        "-bcefhlnpstw -L= -MC? --porcelain --line-porcelain --date= --show-email --show-name --root "
        "--abbrev? --since= --ignore-rev=",
    ),
    "status": "-sbvz -u? --short --branch --porcelain? --long --verbose --untracked-files? --ignored? "
    "--show-stash --no-renames --ahead-behind --ignore-submodules?",
    "shortlog": "-#sne --summary --numbered --email --all --no-merges --since= --until= --author= --format?",
    "grep": "-#nilLcwvhHEFPGIoqpWaz -eABCm= -f< --cached --line-number --ignore-case --word-regexp --count "
    "--invert-match --files-with-matches --files-without-match --name-only --extended-regexp --fixed-strings "
    "--perl-regexp --only-matching --heading --break --color? --no-color --full-name --and --or --not "
    "--all-match --context= --max-depth= --show-function --function-context --quiet",
    "ls-files": "-cdmoiskutvz -x= --cached --deleted --modified --others --ignored --stage --unmerged --eol "
    "--exclude-standard --exclude= --directory --error-unmatch --full-name --recurse-submodules",
    "ls-tree": "-drtlz --name-only --name-status --long --full-name --full-tree --abbrev?",
    "cat-file": "-ptse --batch? --batch-check?",
    "rev-parse": "-q --verify --quiet --short? --abbrev-ref? --symbolic --symbolic-full-name --show-toplevel "
    "--show-prefix --show-cdup --git-dir --git-common-dir --absolute-git-dir --git-path= --all --branches? "
    "--tags? --is-inside-work-tree --is-inside-git-dir --is-bare-repository --is-shallow-repository",
    "merge-base": "-a --all --is-ancestor --fork-point --octopus --independent",
    "describe": "--tags --all --always --long --abbrev? --contains --exact-match --match= --exclude= "
    "--dirty?",
    "name-rev": "--name-only --tags --always --refs=",
    "show-ref": "-dqs --head --heads --branches --tags --verify --hash? --quiet --dereference --abbrev?",
    "show-branch": "-ar --all --remotes --list --more?",
    "for-each-ref": _REFS + "--count=",
    "check-ignore": "-vnq --verbose --non-matching --no-index --quiet",
    "check-attr": "-a --all --cached",
    "count-objects": "-vH --verbose --human-readable",
    "cherry": "-v",
    **dict.fromkeys(("submodule", "notes", "notes list", "notes show", "sparse-checkout list"), ""),
    "version": "",
    "branch": _REFS + "-arvli --all --remotes --verbose --show-current --abbrev? --no-abbrev",
    "tag": _REFS + "-li -n?",
    "remote": "-v --verbose",
    "remote get-url": "--all --push",
    "symbolic-ref": "-q --short --quiet",
    "worktree list": "-vz --porcelain --verbose",
    "submodule status": "--cached --recursive",
    "config": "-lz --list --get --get-all --get-regexp --local --global --show-origin --show-scope --bool "
    "--name-only --type= --default=",
    **dict.fromkeys(("config get", "config list"), "--all --local --global --show-origin --show-scope"),
}
_LISTING = "-l --list --contains --no-contains --merged --no-merged --points-at"
_SELECTING = {"--cached", "--staged", "--diff-filter", "--relative", "-z"}
_COSMETIC_SETTINGS = ("color.", "core.quotepath=", "core.abbrev=", "diff.renames=", "log.date=")
_RUNNING = ("bisect", "submodule", "rebase", "filter-branch")
_PRINTING_OBJECTS = ("show", "cat-file", "diff", "diff-tree", "grep")
_STORED = re.compile(r"[0-9a-fA-F]{4,64}(?:\^\{\w*\})?|(?!~/)[^\n]*:(?!/)[^\n]+")
_MESSAGES = "-m= -aqsnv -F< --message= --file< --author= --grep="


def without_global_options(words: Sequence[Word]) -> Sequence[Word]:
    return read_arguments(words, _GLOBAL, stop_at_operand=True).operands


def use_git(words: Sequence[Word]) -> ProgramUsage:
    outer = read_arguments(words, _GLOBAL, stop_at_operand=True)
    settings = [word for word in outer.values("-c --config-env") if not _is_cosmetic(word)]
    usage = _subcommand(outer.operands)
    plain = not (outer.unknown or outer.shifty or outer.reads or settings)
    aliased = any(word.text.lower().startswith("alias.") for word in settings)
    return replace(
        usage,
        read_only=usage.read_only and plain and not any(word.computed for word in words),
        paths=[*usage.paths, *paths(outer.reads, names_only=True)],
        runs_code=usage.runs_code or bool(settings),
        folders=outer.values("-C"),
        lists=() if outer.has("-C") else usage.lists,
        opaque="It defines a git alias, which can stand for any command." if aliased else "",
    )


def _is_cosmetic(setting: Word) -> bool:
    text = setting.text.lower()
    return setting.literal and (
        text.startswith(_COSMETIC_SETTINGS) or text in ("core.pager=cat", "core.pager=")
    )


def _subcommand(words: Sequence[Word]) -> ProgramUsage:
    texts = [word.text for word in words[:2]]
    count = 2 if len(texts) == 2 and " ".join(texts) in _READING else 1
    name = " ".join(texts[:count])
    if name not in _READING or " " in texts[0]:
        found = read_arguments(words[1:], _MESSAGES)
        uses = possible_paths([*found.operands, *dict.fromkeys(found.unknown)]) + paths(found.reads)
        return ProgramUsage(False, uses, runs_code=name in _RUNNING)
    found = read_arguments(words[count:], _READING[name] + " --output>", stop_at_operand=name == "config")
    safe = not (found.unknown or found.shifty or found.writes) and _only_lists(name, found)
    # `%G?` and its kin make git run the program that checks signatures.
    safe &= not any("%G" in w.text or "signature" in w.text for w in found.values("--format --pretty --sort"))
    prints_names = name == "ls-files" or (
        name == "diff" and set(found.options) - _SELECTING == {"--name-only"}
    )
    lists = prints_names and not any(".." in w.text or w.text[:1] in "/:~" for w in found.operands)
    uses = _operands(name, found) + paths(found.reads) + paths(found.writes, "write")
    files = below([HERE]) if lists and not found.has("--full-name") else []
    return ProgramUsage(safe, uses, runs_code=name in _RUNNING, lists=files)


def _only_lists(name: str, found: Arguments) -> bool:
    """Some subcommands read when they have few operands, and write when they have more."""
    operands = found.operands
    single = len(operands) <= 1 and all(word.literal for word in operands)
    values = all(value.literal for value in found.all_values)
    match name:
        case "branch" | "tag":
            return found.has(_LISTING) or (values and not operands)
        case "remote" | "submodule" | "notes":
            return not operands
        case "symbolic-ref":
            return single
        case "config":
            asks = found.has("--get --get-all --get-regexp -l --list")
            return asks or (single and values and all("." in word.text for word in operands))
        case "reflog":
            writing = ("expire", "delete", "drop", "write")
            return all(word.literal and word.text not in writing for word in operands[:1])
    return True


def _operands(name: str, found: Arguments) -> list[PathUse]:
    """Operands may be revisions, paths, or both as in `HEAD:path`."""
    has_pattern = name == "grep" and not found.has("-e -f")
    operands = found.operands[1:] if has_pattern else found.operands
    outside = [word for word in operands if word.text.startswith(("/", "~", "../")) or word.text == ".."]
    if name == "diff" and (outside or found.has("--no-index")):
        return paths(operands, recursive=True)
    named = [tail(word, word.text.find(":") + 1) if ":" in word.text else word for word in operands]
    shows_content = name in ("grep", "blame", "annotate", "cat-file") or "--patch" in _READING[name]
    traced = [tail(word, word.text.rfind(":") + 1) for word in found.values("-L") if name == "log"]
    stored = [word for word in operands if word.literal and _STORED.fullmatch(word.text)]
    objects = [PathUse(word.text, stored=True) for word in stored if name in _PRINTING_OBJECTS]
    objects += (PathUse(f"HEAD:./{word.text}", stored=True) for word in traced if word.literal)
    return paths(named, certain=False, names_only=not shows_content) + objects
