from handrail.policy.compile import PathMask, mask_roots, reach
from support import write_files


def test_rules_open_whole_trees_and_never_more(bench, base, places):
    allow = [f"read({base}/docs/**)", "write(~/cache)", f"write({base}/data/*.csv)", "write(src/**)"]
    opened = bench(allow=allow).settle(reach)
    assert opened.readable == (*places.readable, f"{base}/docs")
    assert opened.writable == (places.workspace, f"{base}/home/cache")


def test_what_is_denied_is_not_opened(bench, base, places):
    allow = [f"write({base}/a/b)", f"write({base}/c)", f"read({places.own[1]})"]
    opened = bench(allow=allow, deny=[f"read({base}/a)"], ask=[f"write({base}/c)"]).settle(reach)
    assert opened.readable == (*places.readable, f"{base}/c") and opened.writable == (places.workspace,)


def test_ports_and_sockets(bench, base):
    allow = [
        "net(127.0.0.1:5432)",
        "net(localhost:80)",
        "net(127.0.0.1:22)",
        "net(*:81)",
        "net(a.example:82)",
    ]
    allow += [f"net(unix:{base}/a.sock)", "net(unix:~/b.sock)", f"net(unix:{base}/c.sock)"]
    opened = bench(allow=allow, deny=["net(*:22)", f"net(unix:{base}/c.sock)"]).settle(reach)
    assert opened.host_ports == (80, 5432)
    assert set(opened.sockets) == {f"{base}/a.sock", f"{base}/home/b.sock"}


def test_masks(bench, ws, places):
    wanted = {
        "src/a.py": None,
        ".env.example": None,
        ".git": None,
        ".git/index": None,
        "/etc/passwd": None,
        places.private_tmp: None,
        "app/.env": PathMask(hidden=True, tied_to_place=False, by_default=True),
        "a/b.pem": PathMask(hidden=True, tied_to_place=False),
        "deep/secrets": PathMask(hidden=True, tied_to_place=True),
        "/etc/shadow": PathMask(hidden=True, tied_to_place=True),
        places.own[1]: PathMask(hidden=True, tied_to_place=True),
        "db/schema.sql": PathMask(hidden=False, tied_to_place=True),
        ".git/hooks": PathMask(hidden=False, tied_to_place=True),
        "scripts/hook.sh": PathMask(hidden=False, tied_to_place=True),
        "lib/.git/config": PathMask(hidden=False, tied_to_place=False),
        "named/.env": PathMask(hidden=False, tied_to_place=False),
    }
    write_files(ws, {"deep/secrets/key": "", ".git/index": ""})
    judge = bench(
        deny=["read(deep/secrets/**)"], ask=["read(*.pem)", "write(db/*.sql)"], allow=["read(named/.env)"]
    )
    assert {path: judge.mask_for(path) for path in wanted} == wanted


def test_masks_are_looked_for_only_where_the_sandbox_is_open(bench, base, places):
    judge = bench(allow=[f"read({base}/docs/**)"], deny=["read(/usr/share/x/**)", "read(~/notes)", "read(a)"])
    assert set(judge.settle(mask_roots)) == {f"{base}/docs", "/usr/share/x", *places.secrets}
