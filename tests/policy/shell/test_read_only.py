"""Which commands only read. Nothing here is run."""

import pytest

from handrail.policy.shell import analyse


def lines(text):
    return [line.replace("␤", "\n") for line in text.strip().splitlines()]


READS = lines(r"""
ls
gzip -dc log.gz | head
iconv -f latin1 -t utf8 a | pr -n
objdump -d a.out
ss -ltnp
git diff --cached --name-only | xargs wc -l
/bin/ls -la src 2>/dev/null || true
cd src && cat -n a.py | head -40
set -euo pipefail␤cd lib␤wc -l *.py | sort -rn | head
grep -rn --include=*.py -A3 'def main' . 2>&1 | tail -n +2
grep -e -x -- -y a
rg -n -t py -g '!tests' "class \w+" src
rg --files | grep -v test | wc -l
rg x src/*.py
rg x -- *.py
sed -n '10,20p;30p' a
sed -n '/^def /,/^$/p' a
sed -n -e '1,5{p;}' -e '$=' a
sed -E 's/[^/]*$//; s|a|b|g' a
sed '1d;$d;y/ab/cd/' a
sed 5q a
awk '{print $1}' a
awk -F: 'NR>=10 && NR<=20 {printf "%d: %s\n", NR, $0}' a
awk '/start|begin/,/end/' a
awk '{s+=$1} END {print s/NR}' a
awk '$3 > 100 { print $1 " -> " $2 " | " ($3 > 5) }' a
awk 'length > 80 {print FILENAME": "FNR}' src/*.py
awk '/operating system/ {n++} END {print n}' a
jq -r --arg k v '.[] | select(.a == $k)' a.json
diff -u <(sort a) <(sort b)
diff -rq a b
tree -L 2 -I node_modules
stat -c '%s %n' a; du -sh * | sort -h; file a; df -h .
cut -d, -f1 a | tr a-z A-Z | sort | uniq -c
find . -type f \( -name '*.py' -o -name '*.md' \) -not -path './.git/*'
find . -name *.py -newer a -printf '%p\n'
find src -name '*.py' -exec grep -l x {} \;
find . -name '*.py' -exec wc -l {} +
find . -name '*.py' | grep -v test | head -5 | xargs grep -n x
find . -type f -print0 | xargs -0 wc -l
find . -name '*.md' | xargs -I{} head -1 {}
git ls-files | xargs wc -l
rg -l x 2>/dev/null | xargs cat
for f in a b c; do echo "== $f"; head -3 "$f"; done
for f in src/*.py; do echo "$f: $(wc -l < "$f")"; done
for n in {1..3}; do sed -n "${n}p" a; done
F=src/a.py; sed -n 1,5p $F
if [ -f a ]; then cat a; else echo none; fi
[[ -d src && $x == a* ]] && ls src
[ -n "$x" ] && [ "$x" = "$y" ]
ls | while IFS= read -r name; do echo "$name"; done
case $x in a|b) ls;; *) pwd;; esac
show() { cat a; }; show
ls src/{a,b}.py
for f in *; do [ -f "$f" ] && wc -l "$f"; done
awk '/x/ {getline; if ($1 > 3) print ($1 + $2) / 3}' a
tar -tzf a.tgz; unzip -l a.zip; git submodule
git status --short --branch; git --no-pager log --oneline -5 --graph
git -C sub diff --stat HEAD~1 -- a
git log -p --follow --since='1 week ago' --format='%h %s' -- a
git show HEAD:a | head; git blame -L 1,5 a; git grep -n x
git branch -avv; git branch --show-current; git branch --contains HEAD; git tag -l 'v*'
git remote -v; git stash list; git rev-parse --abbrev-ref HEAD; git config user.name
git log @{u}..HEAD; git stash show -p stash@{0}; git diff HEAD^{tree}
git -c color.ui=never worktree list
python3 --version; node -v; go version; git --version; rg --version
which python; command -v rg; type ls; pwd; date +%F; uname -a
LC_ALL=C timeout 5 nice -n 3 env NO_COLOR=1 sort a
time wc -l a
bash -lc 'cd src && ls'
sh -c 'ls | wc -l'
echo "$HOME ${x:-none} $((1 + 2))" >&2
printf '%s\n' "$(git rev-parse HEAD)"
cat <<'E'␤$(touch f)␤E
echo 'rm -rf /' # && touch f
""")

EFFECTS = lines(r"""
gzip a
gunzip a.gz
gunzip a.gz -c
iconv -o f a
objdump @options a.out
objdump --plugin ./x.so a.out
ss -K
git diff --name-only -p | xargs cat
echo a > f
ls >> f
ls &> f
ls >| f
ls >& f
cat <> f
{ ls; } > f
for x in a; do ls; done > f
> f
cat 3< a > /dev/fd/3
cat 1< a > /dev/stdout
cat < a 1>&0 > /dev/stdout
cat < /dev/tcp/example.invalid/80
cat < $f
echo >& '$(touch f)'
./ls
bin/cat a
./env ls
./bash -c ls
PATH=. ls
PATH=.; ls
PATH+=:.; ls
for PATH in .; do ls; done
read PATH; ls
export PATH=.
LD_PRELOAD=./x.so ls
env GIT_EXTERNAL_DIFF=./x git diff
GIT_PAGER=./x git log
RIPGREP_CONFIG_PATH=rc rg x
BASH_ENV=x bash -c ls
HOME=. git status
f() { ls; }; PATH=. f
ls() { touch f; }; ls
false && touch() { :; }; touch f
(touch() { :; }); touch f
sort -o f a
sort a -rof
sort --out=f a
sort --compress-program=./x a
sort *
sort {-o,f} a
sort -k * a
sort $opts a
x='-o f'; sort $x a
for o in -r -of; do sort $o a; done
for f in *; do sort "$f"; done
x=a; while true; do sort $x; x=-of; done
x=-of; false && x=a; sort $x
x=-of; (x=a); sort $x
x=-of; x=a | true; sort $x
x=a; read x; sort $x
x=a; f() { x=-of; }; f; sort $x
x=a; : ${x:=b}; sort $x
for i in 1; do x=-of; break; x=a; done; sort $x
uniq a b
uniq a*
xxd -r a b
xxd a b
tree -o f
tree -Lo 1 f
file -C -m a
date -s now
date 0101
hostname x
base64 -o f a
shuf -o f a
rg --pre=./x a
rg --hostname-bin ./x a
rg -z a
rg x *.py
fd -x touch
sed -i s/a/b/ f
sed -ni p f
sed --in-pl s/a/b/ f
sed -n 'w f' a
sed -n '1{p;W f␤}' a
sed 's/a/b/w f' a
sed 's/a/b/ge' a
sed '1e touch f' a
sed -e p -e 'w f' a
sed -f script a
sed ':a;w f' a
sed -e 'a\' -e x -e 'w f' a
sed 's/[/]/b/w f/' a
sed -n p *
awk '{print > "f"}' a
awk '{print $1,␤$2 >> "f"}' a
awk '{printf("x") > "f"}' a
awk '{print | "sh"}' a
awk 'BEGIN {system("touch f")}'
awk 'BEGIN {"id" | getline}'
awk '/"/ {system("x")} /"/' a
awk '{if (1) /"/; system("x") # "␤}' a
awk 'BEGIN {ARGV[1] = ".env"; ARGC = 2} 1'
awk -f script a
awk -i inplace 1 a
awk '@load "x"'
jq 'import "a" as $a; $a'
find . -delete
find . -fprint f
find . -fprintf f %p
find . -exec touch {} \;
find . -exec ls \; -delete
find . -exec ls {} + -delete
find . -execdir ./x \;
find . -exec sort -o {} a \;
find . -exec uniq {} +
find * -name x
find . -name -d*
find . $x
echo .env | xargs cat
xargs cat < list
find . | xargs cat < list
find . -printf '.env\n' | xargs cat
find . | sed s/a/b/ | xargs cat
find . | xargs rm
find . | xargs sort
find . | xargs env
find . | xargs -I{} sh -c 'cat {}'
git diff --output=f
git log --out=f
git diff --ext-diff
git log --show-signature
git grep -O./x a
git -c core.fsmonitor=./x status
git --exec-path=. status
git --git-dir=x log
git -p log
git branch x
git branch -d x
git branch -v x
git branch --set-upstream-to=x
git tag v1
git stash
git stash pop
git remote add a b
git remote show origin
git config a.b c
git config --unset a.b
git config edit
git reflog expire --all
git symbolic-ref HEAD x
git worktree add x
git fetch
git
printf -v 'a[$(touch f)]' x
printf '%n' PATH
printf "$x"
test -v 'a[$(touch f)]'
[ $x ]
[ "$x" "$y" ]
[[ -v a[$x] ]]
[[ $x -eq 1 ]]
[[ 1 -lt 'a[$(touch f)]' ]]
echo $((x))
echo $(($(cat a)))
echo $((PATH = 0))
((x))
echo ${a[x]}
echo ${a:x}
echo ${!x}
echo ${x@P}
a=([x]=1)
RANDOM=x
read 'a[$(touch f)]'
declare -i x=y
let x
set -k
set -o allexport
trap 'touch f' EXIT
hash -p ./x ls
source x
bash x.sh
bash -i -c ls
zsh -c ls
sh -c '[[ a > b ]]'
time -o f ls
command time -o f ls
exec -a rm ls
cd $x && ls
cat $(cat list)
echo "$\␤(touch f)"
echo ${x:-$(touch f)}
echo "${x:-'$(touch f)'}"
cat <<E␤`touch f`␤E
cat <<E␤x␤E\␤␤touch f␤E
cat <<< $(touch f)
case $(touch f) in a) ;; esac
tee f
python3 x.py --version
./python3 --version
unknown --version
ps e
[ * ]
awk '{getline < ".env"; print}' a
tar -xf a.tar
tar -tf host:a.tar
tar -tf a.tar --to-command=x
git submodule update
git notes add -m x
xxd -ps a b
xxd a -p
uniq a -c
nm @options
git config core.pager --get
x1='a[$(touch f)]'; x=1; echo $((x$x))
x=1; x='a[$(touch f)]' <<< $((x))
echo {$,}{x@P}
echo {Z..a}'$(touch f)'
cd - && git log
set -o posix
""")


@pytest.mark.parametrize("command", READS)
def test_reads_are_recognised(command):
    assert analyse(command).read_only, analyse(command)


@pytest.mark.parametrize("command", EFFECTS)
def test_effects_are_not_taken_for_reads(command):
    assert not analyse(command).read_only
