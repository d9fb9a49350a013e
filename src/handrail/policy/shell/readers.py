"""Programs that only read, each with the options that are known to keep it so.

`options.read_arguments` explains the notation. Any option that is not listed makes a command not read-only.
"""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class ReadOnlyProgram:
    options: str
    operands: Literal["files", "names", "text", "none"] = "files"
    """Whether it reads the content of its operands, looks only at their names, or takes them as text."""
    tame: bool = True
    """None of its options writes or runs anything, so a file name that looks like one does no harm."""
    recursive: str = ""
    """The options that make it descend into folders, or `always`."""
    follows: str = ""
    """The options that make it follow links on the way, or `always`."""


_GREP = ReadOnlyProgram(
    "-#EFGPiyvwxcLloqsbHhnTZzaIrRU -emABC= -f< --extended-regexp --fixed-strings --basic-regexp "
    "--perl-regexp --regexp= --file< --ignore-case --no-ignore-case --invert-match --word-regexp "
    "--line-regexp --count --color? --colour? --files-without-match --files-with-matches --max-count= "
    "--only-matching --quiet --silent --no-messages --byte-offset --with-filename --no-filename --label= "
    "--line-number --initial-tab --null --null-data --after-context= --before-context= --context= "
    "--group-separator= --no-group-separator --text --binary-files= --exclude= --exclude-from< "
    "--exclude-dir= --include= --recursive --dereference-recursive --line-buffered --binary",
    recursive="-r -R --recursive --dereference-recursive",
    follows="-R --dereference-recursive",
)
_RG = ReadOnlyProgram(
    "-.0FHILNPSUVabchilnopqsuvwx -ABCEMTdegjmrt= -f< --regexp= --file< --after-context= --before-context= "
    "--context= --binary --byte-offset --case-sensitive --color= --colors= --column --no-column "
    "--context-separator= --no-context-separator --count --count-matches --crlf --encoding= --engine= "
    "--field-context-separator= --field-match-separator= --files --files-with-matches --files-without-match "
    "--fixed-strings --follow --glob= --iglob= --glob-case-insensitive --heading --no-heading --hidden "
    "--no-hidden --ignore-case --ignore-file< --include-zero --invert-match --json --line-buffered "
    "--line-number --no-line-number --line-regexp --max-columns= --max-columns-preview --max-count= "
    "--max-depth= --maxdepth= --max-filesize= --multiline --multiline-dotall --no-config --no-filename "
    "--no-ignore --no-ignore-dot --no-ignore-exclude --no-ignore-files --no-ignore-global --no-ignore-parent "
    "--no-ignore-vcs --no-messages --no-mmap --no-require-git --no-unicode --null --null-data "
    "--one-file-system --only-matching --passthru --pcre2 --pretty --quiet --replace= --smart-case --sort= "
    "--sortr= --sort-files --stats --text --threads= --trim --type= --type-not= --type-add= --type-list "
    "--unrestricted --vimgrep --with-filename --word-regexp",
    tame=False,
    recursive="always",
    follows="-L --follow",
)
_FD = ReadOnlyProgram(
    "-HIusigFalLp01q -dteESco= --hidden --no-ignore --no-ignore-vcs --unrestricted --case-sensitive "
    "--ignore-case --glob --regex --fixed-strings --absolute-path --follow --full-path --print0 --max-depth= "
    "--min-depth= --exact-depth= --type= --extension= --exclude= --size= --color= --changed-within= "
    "--changed-before= --max-results= --strip-cwd-prefix? --prune",
    "names",
    tame=False,
    recursive="always",
    follows="-L --follow",
)
_AWK = ReadOnlyProgram("-Fv= --field-separator= --assign= --posix --traditional --sandbox", tame=False)
_CHECKSUM = ReadOnlyProgram("-btz --binary --text --tag --zero")
_ENDS = "-#qvz -cn= --bytes= --lines= --quiet --silent --verbose --zero-terminated"

READERS = {
    **dict.fromkeys(("grep", "egrep", "fgrep"), _GREP),
    **dict.fromkeys(("awk", "gawk", "mawk", "nawk"), _AWK),
    **dict.fromkeys(("fd", "fdfind"), _FD),
    **dict.fromkeys(("md5sum", "sha1sum", "sha224sum", "sha256sum", "sha384sum", "sha512sum"), _CHECKSUM),
    **dict.fromkeys(("b2sum", "cksum", "sum"), _CHECKSUM),
    **dict.fromkeys(
        ("whoami", "arch", "tty", "logname", "uptime", "lscpu", "locale"), ReadOnlyProgram("-ap", "none")
    ),
    **dict.fromkeys(("sleep", "expr", "factor", "groups", "getconf", "yes"), ReadOnlyProgram("", "text")),
    **dict.fromkeys(
        ("gzip", "gunzip"), ReadOnlyProgram("-cdltq --stdout --decompress --list --test", tame=False)
    ),
    "rg": _RG,
    "sed": ReadOnlyProgram(
        "-nErsuz -e= --quiet --silent --regexp-extended --separate --unbuffered --null-data --expression= "
        "--line-length= --posix --sandbox --debug",
        tame=False,
    ),
    "jq": ReadOnlyProgram(
        "-rjacnsSeRCM -f --raw-output --raw-output0 --join-output --ascii-output --compact-output "
        "--null-input --slurp --sort-keys --exit-status --raw-input --color-output --monochrome-output --tab "
        "--indent= --arg== --argjson== --slurpfile=< --rawfile=< --stream --seq --unbuffered --from-file"
    ),
    "cat": ReadOnlyProgram(
        "-AbeEnstTuv --show-all --number --number-nonblank --show-ends --squeeze-blank --show-tabs "
        "--show-nonprinting"
    ),
    "head": ReadOnlyProgram(_ENDS),
    "tail": ReadOnlyProgram(_ENDS + " -fFr -s= --follow? --retry --pid= --sleep-interval="),
    "tac": ReadOnlyProgram("-br -s= --before --regex --separator="),
    "rev": ReadOnlyProgram(""),
    "nl": ReadOnlyProgram(
        "-p -bdfhilnsvw= --body-numbering= --number-format= --number-separator= --number-width= "
        "--starting-line-number= --line-increment="
    ),
    "wc": ReadOnlyProgram("-cmlLw --bytes --chars --lines --max-line-length --words --total="),
    "cut": ReadOnlyProgram(
        "-nsz -bcdf= --bytes= --characters= --delimiter= --fields= --complement --only-delimited "
        "--output-delimiter="
    ),
    "sort": ReadOnlyProgram(
        "-bdfgiMhnRrVcCmsuz -ktS= -o> --output> --ignore-leading-blanks --dictionary-order --ignore-case "
        "--general-numeric-sort --month-sort --human-numeric-sort --numeric-sort --random-sort --reverse "
        "--version-sort --check? --key= --merge --stable --field-separator= --unique --zero-terminated",
        tame=False,
    ),
    "uniq": ReadOnlyProgram(
        "-cdDiuz -fsw= --count --repeated --all-repeated? --ignore-case --unique --skip-fields= "
        "--skip-chars= --check-chars= --group?",
        tame=False,
    ),
    "shuf": ReadOnlyProgram("-rz -ni= -o> --head-count= --input-range= --output>", tame=False),
    "tr": ReadOnlyProgram("-cCdst --complement --delete --squeeze-repeats", "text"),
    "paste": ReadOnlyProgram("-sz -d= --serial --delimiters="),
    "join": ReadOnlyProgram("-iz -aejotv12= --ignore-case --header --nocheck-order"),
    "comm": ReadOnlyProgram("-123z --nocheck-order --check-order --total --output-delimiter="),
    "column": ReadOnlyProgram("-txenJ -csoNR= --table --separator= --output-separator= --table-columns="),
    "fold": ReadOnlyProgram("-#bs -w= --bytes --spaces --width="),
    "fmt": ReadOnlyProgram("-#cstu -wpg= --width="),
    "expand": ReadOnlyProgram("-#i -t= --initial --tabs="),
    "unexpand": ReadOnlyProgram("-a -t= --all --tabs="),
    "numfmt": ReadOnlyProgram("-d= --to= --from= --field= --format= --suffix= --padding= --header?", "text"),
    "diff": ReadOnlyProgram(
        "-#qscuenypTtrNiEZbwBad -CUWFxI= -X< --brief --report-identical-files --context? --unified? "
        "--side-by-side --width= --left-column --suppress-common-lines --show-c-function --label= "
        "--expand-tabs --recursive --new-file --no-dereference --exclude= --ignore-case --ignore-all-space "
        "--ignore-space-change --ignore-trailing-space --ignore-blank-lines --ignore-matching-lines= --text "
        "--strip-trailing-cr --minimal --color? --normal",
        recursive="-r --recursive",
    ),
    "cmp": ReadOnlyProgram("-bls -in= --print-bytes --verbose --quiet --silent --bytes= --ignore-initial="),
    "od": ReadOnlyProgram(
        "-abcdfilosvx -AjNt= -w? --address-radix= --skip-bytes= --read-bytes= --format= --width?"
    ),
    "hexdump": ReadOnlyProgram("-bcCdovx -ens= --canonical --length= --skip="),
    "xxd": ReadOnlyProgram("-abeEipu -cglso=", tame=False),
    "strings": ReadOnlyProgram("-#adfow -nte= --all --bytes= --radix= --encoding="),
    "base64": ReadOnlyProgram("-d -w= --decode --wrap=", tame=False),
    "shasum": ReadOnlyProgram("-bt -a= --algorithm="),
    **dict.fromkeys(("zcat", "gzcat", "bzcat", "xzcat"), ReadOnlyProgram("-fq")),
    "pr": ReadOnlyProgram("-#admtT -n? -lwh="),
    "iconv": ReadOnlyProgram("-cl -ft= --from-code= --to-code= --list", tame=False),
    "size": ReadOnlyProgram("-ABdotx", tame=False),
    "objdump": ReadOnlyProgram(
        "-CdDfhlprRsStTwx -jM= --demangle? --disassemble? --no-show-raw-insn", tame=False
    ),
    "netstat": ReadOnlyProgram("-aeilnprtuwx46", "none"),
    "ss": ReadOnlyProgram("-aelnprstuwx46H", "none"),
    "file": ReadOnlyProgram("-bhiIkLN --brief --mime --mime-type --mime-encoding --dereference", tame=False),
    "nm": ReadOnlyProgram("-aACDglnoprSuU --demangle? --dynamic --defined-only --undefined-only", tame=False),
    "readelf": ReadOnlyProgram("-aAcCdehlnrsSVW --all --dynamic --dyn-syms --symbols --wide --file-header"),
    "ls": ReadOnlyProgram(
        "-1aAbBcCdfFgGhHiklLmnNopqQrRsStuUvxXZ -ITw= --all --almost-all --author --block-size= --classify? "
        "--color? --directory --dereference --file-type --format= --full-time --group-directories-first "
        "--hide= --human-readable --ignore= --indicator-style= --inode --literal --no-group "
        "--numeric-uid-gid --quoting-style= --recursive --reverse --si --size --sort= --time= --time-style=",
        "names",
        recursive="-R --recursive",
        follows="-L --dereference",
    ),
    "tree": ReadOnlyProgram(
        "-adfFhiCnpsugDtrvUAJlxqNQ -LIP= --dirsfirst --filesfirst --noreport --gitignore --prune --du --si "
        "--matchdirs --ignore-case --charset= --filelimit= --sort= --timefmt=",
        "names",
        tame=False,
        recursive="always",
        follows="-l",
    ),
    "du": ReadOnlyProgram(
        "-0abchHklLmsSx -dBt= --all --apparent-size --block-size= --bytes --total --max-depth= "
        "--human-readable --summarize --si --exclude= --threshold= --time? --inodes --one-file-system",
        "names",
        recursive="always",
        follows="-L",
    ),
    "df": ReadOnlyProgram(
        "-ahHiklmPT -Btx= --human-readable --inodes --total --output? --print-type", "names"
    ),
    "stat": ReadOnlyProgram("-Lft -c= --dereference --file-system --format= --printf= --terse", "names"),
    "readlink": ReadOnlyProgram(
        "-femnqsvz --canonicalize --canonicalize-existing --canonicalize-missing", "names"
    ),
    "realpath": ReadOnlyProgram("-emLPqsz --relative-to= --relative-base= --no-symlinks", "names"),
    "basename": ReadOnlyProgram("-az -s= --multiple --suffix=", "text"),
    "dirname": ReadOnlyProgram("-z", "text"),
    "seq": ReadOnlyProgram("-#w -fs= --equal-width --format= --separator=", "text"),
    "which": ReadOnlyProgram("-as --all", "text"),
    "whereis": ReadOnlyProgram("-bms", "text"),
    "type": ReadOnlyProgram("-afptP", "text"),
    "pwd": ReadOnlyProgram("-LP", "none"),
    "printenv": ReadOnlyProgram("-0", "text"),
    "id": ReadOnlyProgram("-gGnru", "text"),
    "uname": ReadOnlyProgram("-asnrvmpio --all --machine --kernel-name --kernel-release", "none"),
    "hostname": ReadOnlyProgram("-s --short", "none", tame=False),
    "lsb_release": ReadOnlyProgram("-acdirs", "none"),
    "zipinfo": ReadOnlyProgram("-12hlmstv"),
    "nproc": ReadOnlyProgram("--all", "none"),
    "free": ReadOnlyProgram("-bkmghtw --human --mega --giga", "none"),
    "ps": ReadOnlyProgram("-AaefFHlwx -opuUC= --sort= --forest --no-headers --pid= --ppid=", "text"),
    "pgrep": ReadOnlyProgram("-acfilnox -Pu=", "text"),
    "date": ReadOnlyProgram(
        "-uR -d= -r< -I? --utc --date= --reference< --iso-8601? --rfc-3339= --rfc-email", "text", tame=False
    ),
}

_LONG_VERSION_ONLY = (
    "bash", "zsh", "git", "gcc", "g++", "cc", "c++", "clang", "clang++", "clangd", "ld", "make", "cmake",
    "ninja", "curl", "wget", "tar", "gzip", "find", "xargs", "docker", "gh", "sqlite3", "psql", "deno",
    "tmux", "pandoc", "protoc", "javac",
)  # fmt: skip
# Programs that do nothing else when the only argument is `--version`, with other spellings that they take.
VERSION_FLAGS = {
    **dict.fromkeys(_LONG_VERSION_ONLY, ""),
    **dict.fromkeys(("python", "pip", "uv", "ruff", "cargo", "rustc", "nvcc"), "-V"),
    **dict.fromkeys(("node", "tsc", "npm", "bun", "ruby", "perl", "php"), "-v"),
    "java": "-version",
    "go": "version",
}
