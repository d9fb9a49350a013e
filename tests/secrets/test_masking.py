from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.secrets.labels import secrets_among
from handrail.secrets.masking import Masker
from handrail.secrets.replacing import Replacer, ReplacingStream


@pytest.mark.parametrize(
    "text",
    [
        "--passphrase=hunter22",
        "db://me:hunter22@host/x",
        "https://host/?api_key=hunter22&page=2",
        "Authorization: Bearer hunter22",
        "exec server --password hunter22",
        "curl -u me:hunter22 host",
        '{"client_secret": "hunter22"}',
        "-----BEGIN PRIVATE KEY-----\nhunter22\n-----END PRIVATE KEY-----",
    ],
)
def test_a_secret_that_is_masked_in_a_record_is_also_learned_from_settings(text):
    assert "hunter22" not in Masker().hide_in_record(text)
    assert Masker(secrets_among([], [text])).hide("Bearer hunter22!") == "Bearer [masked]!"


@pytest.mark.parametrize("name", ["SSH_PASSPHRASE", "DB_PASS", "X-Api-Key", "Authorization", "--auth"])
def test_a_setting_is_a_secret_by_its_name(name):
    assert set(secrets_among([(name, "Basic two words")], [])) == {"two words"}


def test_ordinary_settings_are_no_secrets():
    named = [("AUTHOR", "someone"), ("USE_TOKEN", "true"), ("KEYBOARD", "dvorak")]
    texts = ["pypi-query-server-for-agents", "--cookies=false", "https://host:8080/path"]
    assert list(secrets_among(named, texts)) == []


def test_known_secrets_are_masked_in_each_spelling_and_nothing_else_is():
    secrets = Masker(['a "b"/c', "ab"])
    text = r'a "b"/c, a \"b\"/c, a%20%22b%22%2Fc, ab, token=other'
    assert secrets.hide(text) == "[masked], [masked], [masked], ab, token=other"


@pytest.mark.parametrize(
    "text",
    [
        "A built-in rule asks first, because .env files hold secrets: read .env.",
        "A built-in rule asks first, because it holds credentials: read /etc/shadow.",
        "cat: secrets/key: Permission denied",
        "git commit -m 'auth: check the token first'",
        "pip install sk-learn-compatible-estimators npm_config_registry_helper",
        "sort --key=2 a; docker login --password-stdin < f; app --token-file f --max-tokens 100",
        "sorted(rows, key=len); token = next(tokens); password=input('? '); TOKEN=$(cat f) USE_AUTH=true",
        'curl -H "Authorization: Bearer $API_KEY" https://me:$PASSWORD@host:8080/a',
        "token = self.oauth2_token; password = given; KEY_FILE=keys/2024a.pem",
        "the bearer of bad news, monkey=banana, author: someone",
    ],
)
def test_ordinary_text_and_our_own_sentences_stay_as_they_are(text):
    assert Masker().hide_in_record(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "user: me\npassword: opensesame\n",
        "curl -H 'X-Api-Key: opensesame' host",
        'db_password = "opensesame"',
        "env A=TOKEN=opensesame",
        "aws_secret_access_key = opensesame1/A",
        "SECRET_URL=opensesame1",
        "git clone https://opensesame0123456789@host/a",
    ],
)
def test_a_secret_is_found_by_its_label(text):
    assert "opensesame" not in Masker().hide_in_record(text)


def test_output_loses_well_known_tokens_but_not_stand_ins_and_a_file_stays_exact():
    token, stand_in = "ghp_" + "a1B2" * 9, "ghp_" + "c3D4" * 9
    masker = Masker([], [stand_in])
    assert masker.hide_in_output(f"{token} {stand_in} password=x") == f"[masked] {stand_in} password=x"
    assert masker.hide(token) == token


@given(st.lists(st.sampled_from([b"a", b"b", b"abab", b"ababba", b"\xff"]), max_size=12), st.data())
def test_a_stream_gives_the_same_however_it_is_cut(parts, data):
    replacer, whole = Replacer({"abab": "<1>", "ababba": "<2>"}), b"x".join(parts)
    cuts = [0, *sorted(data.draw(st.lists(st.integers(0, len(whole))))), len(whole)]
    stream = ReplacingStream(replacer)
    passed = b"".join(stream.feed(whole[start:end]) for start, end in pairwise(cuts))
    assert passed + stream.feed(b"", final=True) == ReplacingStream(replacer).feed(whole, final=True)


def test_a_longer_value_that_overlaps_a_secret_does_not_lay_its_rest_bare():
    replacer = Replacer({"made-up-1": "<1>", "Authorization: made": "<2>", "<1>": "<3>"})
    assert replacer.replace("Authorization: made-up-1, made-up-1") == "<2><1>, <1>"


@pytest.mark.parametrize(
    "spelled",
    [
        "a1/b%2B2c%3D",
        "a1%2fb%2b2c%3d",
        "a1%252Fb%252B2c%253D",
        r"a1/b+2c\u003d",
        r"a1/b\u002B2c=",
        r"a1\/b+2c=",
    ],
)
def test_a_value_is_found_as_common_libraries_escape_it(spelled):
    assert Masker(["a1/b+2c="]).hide(spelled) == "[masked]"
