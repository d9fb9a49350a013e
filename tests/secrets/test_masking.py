import pytest

from handrail.secrets.labels import secrets_among
from handrail.secrets.masking import Masker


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
