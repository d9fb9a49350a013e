"""What a stand-in file holds. Every value here is made up."""

import io
import re
import string

import pytest
from dotenv import dotenv_values
from hypothesis import given, settings
from hypothesis import strategies as st

from handrail.secrets.settings_files import parse_dotenv, parse_npmrc, stand_in_file
from handrail.secrets.signs import names_a_secret
from handrail.secrets.stand_ins import is_harmless


def stand_in_of(text, parse=parse_dotenv):
    return stand_in_file(parse(text), lambda entry: False, {})


def loaded(text):
    return dotenv_values(stream=io.StringIO(stand_in_of(text).text), interpolate=False)


@pytest.mark.parametrize(
    "line",
    [
        "EMPTY=", "API_KEY=", "DEBUG=True", "PORT=8123", "RATE=0.25", "WAIT=30s", "NODE_ENV=development",
        "API=http://localhost:3000/api/v1", "CACHE=redis://127.0.0.1:6379/0", "export LEVEL=info",
        "AUTH_ENABLED=false", "TOKEN_TTL=3600", "MAX_TOKENS=4096", "HOST=0.0.0.0",
        "API_KEY=${OTHER_KEY}", "REGION=us-east-1", "COOKIE_SAME_SITE=lax",
    ],
)  # fmt: skip
def test_what_is_plainly_harmless_stays(line):
    assert stand_in_of(f"{line}  # why\n" if line[-1] != "=" else line).text == f"{line}\n"


@pytest.mark.parametrize(
    "value, shape",
    [
        ("file:./db.sqlite", r"file:\./standin"),
        ("hunter2", r"\w{8}"),
        ("4111111111111111", r"\d{16}"),
        ("9f86d081884c7d659a2feaa0c55ad015", r"[0-9a-f]{32}"),
        ("123e4567-e89b-12d3-a456-426614174000", r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
        ("ghp_" + "a1B2" * 9, r"ghp_standin\w{29}"),
        ("c2VjcmV0IHNlY3JldCBzZWNyZXQhIQ==", r"standin\w{23}=="),
        ("me@corp.example", r"standin@stand-in\.invalid"),
        ('{"user": "me"}', r"\{\}"),
        ("postgres://app:pw@localhost:5432/app", r"postgres://standin:\w{8}@localhost:5432/app"),
        ("https://hooks.example/T0/B0/abc", r"https://stand-in\.invalid/standin"),
        ("http://localhost:3000/?key=abc", r"http://localhost:3000/"),
        ("http://localhost/hook/9f86d081884c7d659a2feaa0c55ad015", r"http://localhost/standin"),
        ("http://localhost.example/a", r"http://stand-in\.invalid/standin"),
    ],
)
def test_another_value_gets_a_stand_in_of_its_shape(value, shape):
    found = loaded(f"SETTING='{value}'")["SETTING"]
    assert re.fullmatch(shape, found) and found != value


@pytest.mark.parametrize("line", ["PIN=1234", "DB_PASSWORD=postgres", "apiKey=test", "DB_PASS=true"])
def test_a_key_that_names_a_secret_hides_even_a_harmless_value(line):
    key, value = line.split("=")
    assert value not in loaded(line)[key] and list(stand_in_of(line).replaced) == [key]


def test_equal_values_get_equal_stand_ins_and_references_are_followed():
    found = loaded(
        "PORT=80\nDB_PASSWORD=p@ss\nPIN=1234\nURL=mysql://a:p%40ss@localhost/a\nSAME=${PIN}\n"
        "HERE=http://localhost:${PORT}\nTHERE=http://localhost:${PIN}\n"
    )
    assert f":{found['DB_PASSWORD']}@" in found["URL"] and found["SAME"] == found["PIN"]
    assert found["HERE"] == "http://localhost:80" and "1234" not in str(found)


def test_a_public_value_keeps_its_spelling_and_loses_its_comment():
    lines = ["A=http://localhost:$PORT", r"B='x\\y # z'", r'C="a\nb"', r"D=x\\y"]
    file = parse_dotenv("".join(f"{line} # it's 'secret'\n" for line in lines))
    assert stand_in_file(file, lambda entry: True, {}).text.splitlines() == lines


def test_a_stand_in_tells_nothing_of_a_value_but_its_shape():
    assert loaded("A=correct-horse") == loaded("A=battery+stapl")


def test_what_is_not_understood_is_left_out_and_counted():
    text = (
        "# old: OLD1secret\nA=1 # or INLINEsecret\nBAREsecret\nKEY=-----BEGIN KEY-----\nMIIEsecret\n"
        'c2VjcmV0MQ==\nLASTsecret=\nB: YAMLsecret\nC="first\nQUOTEDsecret"\nD="OPENsecret\nE=2\n'
    )
    file = stand_in_of(text)
    assert list(loaded(text)) == ["A", "KEY", "C", "E"] and file.left_out == 6
    assert "secret" not in file.text and "c2Vj" not in file.text


@pytest.mark.parametrize("saved", ["\ufeffA=1\r\nB=x9y8z7\r\n", "A=1\rB=x9y8z7", "  A = 1 \n\nB = 'x9y8z7'"])
def test_a_file_as_people_save_it_gives_the_same_stand_in(saved):
    assert stand_in_of(saved) == stand_in_of("A=1\nB=x9y8z7\n")


def test_references_that_multiply_do_not_fill_memory():
    text = "V0=abcdefgh\n" + "".join(f"V{n + 1}={f'${{V{n}}}' * 10}\n" for n in range(40))
    assert len(stand_in_of(text).text) < 50_000


def test_an_npmrc_keeps_its_registries_and_loses_its_logins():
    kept = "@corp:registry=https://npm.corp.example/\nalways-auth=true\n//b.example/:_authToken=${B}\n"
    text = f"{kept}//npm.corp.example/:_authToken=abc\n; _auth=OLD\nproxy=http://me:PW@proxy.example\n"
    text += "registry=https://c.example/1aB2c-Tok3n_9xYz/\n//c.example/1aB2c-Tok3n_9xYz/:always-auth=true"
    shown = stand_in_of(text, parse_npmrc).text
    assert shown.startswith(f"{kept}//npm.corp.example/:_authToken=") and not re.search(
        "=abc|OLD|PW|Tok3n", shown
    )


MARK = "Zq7Xw9Kj"
PIECES = st.sampled_from(
    [*"=\"'`\\#$ \t\n\r{}:@/?", "\n", "\n", "export ", "\nA=", "\nB_KEY=", "\nC='", '\nD="', "${A}",
     "${B_KEY}", "true", "80", "http://localhost", "postgres://", "é", "\0"]
)  # fmt: skip


@settings(max_examples=500)
@given(st.lists(PIECES | st.text(string.printable, max_size=5), max_size=25).map("".join))
def test_for_any_text_each_value_is_harmless_or_declared_a_stand_in(text):
    file, real = stand_in_of(text), parse_dotenv(text).values
    for key, value in loaded(text).items():
        is_kept = re.fullmatch(r"(\$\{\w+\})?", value) or (is_harmless(value) and not names_a_secret(key))
        assert is_kept or (file.replaced[key] == value and (value != real[key] or value in ("{}", "[]")))
    assert all(re.fullmatch(r"(export )?[\w.-]+=\S*|", line) for line in file.text.split("\n"))


@settings(max_examples=500)
@given(st.lists(PIECES | st.just(MARK), max_size=25).map("".join))
def test_for_any_text_a_secret_in_it_shows_only_as_a_key_that_has_a_value(text):
    for key, value in loaded(text).items():
        assert MARK not in value and (value or MARK not in key)
