# Stands in for git while the sandbox hides files that git may track. Git would take those for changed or
# deleted, and fail or commit their loss. So it works on a copy of the index that tells it to skip them.
# The real index never carries that mark, which would hide the user's own changes from them.
# It also keeps hidden files and logins out of what git prints, where attributes alone do not.
#
# Above these lines Handrail puts `git`, the real program, `has_masks`, `has_logins`, and the function
# `masks_in TREE`. That sets `unseen`, the pathspecs to skip; `kept`, those of protected files that a checkout was
# not allowed to change; `fixed`, an ignore file of the paths that cannot be removed; and `common`, a view of the
# repository in which no `.gitattributes` can make git print a hidden file.

arguments=("$@")
options=()
while [[ $1 == -* ]]; do
    case $1 in -C | -c | --git-dir | --work-tree | --namespace) options+=("$1") && shift ;; esac
    options+=("$1")
    shift
done
pass_on() { exec "$git" "${arguments[@]}"; }

refuse() { echo "Handrail: $1" >&2 && exit 128; }

without_logins() {
    "$git" "${arguments[@]}" |
        sed -E 's#(://[^/:@ ]*:)[^/ ]+@#\1[masked]@#g; s#://[^/:@ ]{20,}(:[^/ ]*)?@#://[masked]@#g'
    exit "${PIPESTATUS[0]}"
}

# A URL that was printed with a mask may come back. A message or a tracked file must not get the login.
case $1 in
    fetch | pull | push | ls-remote | clone | remote) takes_urls=$has_logins ;;
    config) [[ " $* " == *' -f'* || $* == *--file* ]] && takes_urls= || takes_urls=$has_logins ;;
    *) takes_urls= ;;
esac
for at in "${!arguments[@]}"; do
    [[ -n $takes_urls && ${arguments[at]} =~ ^[a-z+]+(://[^/@]*\[masked\]@([^/]*)/)[^\ ]*$ ]] || continue
    shown=${BASH_REMATCH[1]} host=${BASH_REMATCH[2]}
    real=$("$git" "${options[@]}" config --get-regexp 'url$' | grep -o '://[^/]*@[^/]*/' | grep -F "@$host/" | sort -u)
    [[ -n $real && $real != *$'\n'* ]] || refuse "the login in that URL is masked. Name the remote instead."
    arguments[at]=${arguments[at]/"$shown"/"$real"}
done

# These print a version past the attributes. The policy asks about those that it can see in a command line.
for word in "${@:2}"; do
    [[ -z $HANDRAIL_OPENED && $word == *:?* ]] || continue
    case "$1 $word" in
        'log -L'*) path=${word##*:} up= ;;
        'show '[!-]* | 'cat-file '[!-]*) path=${word##*:} up=$("$git" "${options[@]}" rev-parse --show-cdup 2> /dev/null) ;;
        *) continue ;;
    esac
    [[ $path == ./* || $path == ../* ]] && up=
    [[ $("$git" "${options[@]}" check-attr diff -- "$up$path" 2> /dev/null) == *': diff: handrail' ]] &&
        refuse "$path is hidden. To ask for it, name it in the command line itself."
done

# Only with this option does `grep` heed the attributes on hidden files.
[[ $1 == grep ]] && arguments=("${options[@]}" grep --textconv "${arguments[@]:${#options[@]}+1}")

writes= prints= indexed=1
case $1 in
    remote | config | ls-remote) [[ -n $has_logins ]] && without_logins || pass_on ;;
    log | show | grep | whatchanged | reflog | range-diff | diff-tree | diff-index | archive) prints=1 indexed= ;;
    diff) prints=1 ;;
    status | describe | clean) ;;
    add | am | checkout | cherry-pick | commit | merge | pull | rebase | reset | restore | revert | stash | switch) writes=1 ;;
    *) pass_on ;;
esac
[[ $1 == stash && ($2 == show || $2 == list) ]] && prints=1 indexed=
[[ $1 == reflog && ($2 == expire || $2 == delete || $2 == drop) ]] && pass_on
[[ -n $GIT_INDEX_FILE ]] && indexed=
[[ -n $has_masks && -n $prints$indexed ]] || pass_on

located=$("$git" "${options[@]}" rev-parse --path-format=absolute --show-toplevel --git-path index 2> /dev/null) || pass_on
top=${located%%$'\n'*}
index=${located#*$'\n'}
unseen=() kept=() fixed= common=
masks_in "$top"
sets_diffs() {
    local files
    mapfile -t files < <("$git" -C "$top" -c core.quotePath=false ls-files -- '*.gitattributes')
    (cd "$top" && grep -qsw 'diff\|export-ignore' -- .gitattributes "${files[@]}" "$common/info/own-attributes")
}
[[ -n $prints && -n $common ]] && sets_diffs && export GIT_COMMON_DIR=$common
[[ -n $indexed ]] || pass_on
[[ $1 == add || $1 == commit ]] && unseen+=("${kept[@]}")
[[ -n $fixed && ($1 == stash || $1 == clean) ]] && arguments=(-c "core.excludesFile=$fixed" "${arguments[@]}")
((${#unseen[@]})) || pass_on

tracked() { "$git" -C "$top" -c core.quotePath=true ls-files -t -- "${unseen[@]}" | sed -n "s/^$1 //p"; }
skipped=$(tracked H)
[[ -n $skipped ]] && folder=$(mktemp -d) || pass_on

trap 'rm -rf "$folder"' EXIT
cp "$index" "$folder/index" || exit
# Git tells by this time which entries to check again. A read-only command under Landlock cannot set it.
touch -r "$index" "$folder/index" 2> /dev/null
export GIT_INDEX_FILE=$folder/index
"$git" -C "$top" update-index --skip-worktree --stdin <<< "$skipped" || exit
cp "$folder/index" "$folder/before"

"$git" "${arguments[@]}"
status=$?

if [[ -n $writes ]] && ! cmp -s "$folder/index" "$folder/before"; then
    tracked S | grep -Fxf <(printf '%s\n' "$skipped") | "$git" -C "$top" update-index --no-skip-worktree --stdin &&
        (set -o noclobber && cat "$folder/index" > "$index.lock") &&
        touch -r "$folder/index" "$index.lock" &&
        mv "$index.lock" "$index" || status=128
fi
exit $status
