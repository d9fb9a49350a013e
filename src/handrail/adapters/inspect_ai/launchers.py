"""Writes out the commands that Inspect starts through a shell, as for a sample's `setup`.

Such a shell computes the name of its program, which the policy would have to ask about. The plain command is
what is judged and what runs. One that is not recognised stays as it is.
"""

import re

_PINNING = re.compile(r"(\w+)=\$\{PATH-\}\nPATH=([\w/:]+)\nexport PATH\nunset CDPATH\n(.*)", re.DOTALL)


def written_out(argv: list[str], env: dict[str, str]) -> tuple[list[str], dict[str, str]]:
    match argv:
        case ["/bin/sh", "-c", script, "sh", *words] if words and (found := _PINNING.fullmatch(script)):
            usual_path, pinned_path, rest = found.groups()
            if rest == 'exec "$@"':
                return words, env | {"PATH": pinned_path}
            if rest == f'exec env "PATH=${usual_path}" "$1"':
                # `env` gives a script with no #! line to sh.
                return ["/usr/bin/env", words[0]], env
            if (
                rest
                == f'which_bin=$(command -v which) || exit 127\nPATH=${usual_path} exec "$which_bin" "$1"'
            ):
                return ["/usr/bin/which", words[0]], env
    return argv, env
