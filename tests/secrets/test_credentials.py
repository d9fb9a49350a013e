import pytest

from handrail.secrets.credentials import holds_key, holds_login


@pytest.mark.parametrize(
    "text, is_key",
    [
        ("-----BEGIN CERTIFICATE-----\nAAAA\n-----BEGIN ENCRYPTED PRIVATE KEY-----\n", True),
        ("PuTTY-User-Key-File-3: ssh-ed25519\n", True),
        ("9f86d081884c7d659a2feaa0c55ad015\n", True),
        ("-----BEGIN CERTIFICATE-----\nAAAA\n", False),
        ("-----BEGIN PUBLIC KEY-----\nAAAA\n", False),
        ("ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAA me@host\n", False),
    ],
)
def test_keys(text, is_key):
    assert holds_key(text) == is_key


@pytest.mark.parametrize(
    "text",
    [
        "//registry.example/:_authToken=abcdef",
        "machine h.example login me password opensesame",
        "[pypi]\npassword = opensesame",
        '{"auths": {"r.example": {"auth": "bWU6aHVudGVyMg=="}}}',
        '{"installed": {"client_secret": "GOCSPX-a1b2c3"}}',
        "users:\n- user:\n    client-key-data: LS0tLS1CRUdJTg==",
        "export DATABASE_URL=postgres://me:opensesame@db.example/a",
        "# export API_TOKEN='a1b2c3d4'",
        "export OPENAI=sk-" + "a1B2" * 12,
    ],
)
def test_logins(text):
    assert holds_login(text)


@pytest.mark.parametrize(
    "text",
    [
        "//registry.example/:_authToken=${NPM_TOKEN}\nalways-auth=true",
        "use flake\nexport API_TOKEN=$(pass show api)\nexport KEY_FILE=keys/a1.pem",
        '{"password": "Password", "token": "Your token", "forgotPassword": "Forgot it?"}',
        '{"client_secret": "YOUR_SECRET_123", "api_key": "<key1>"}',
        "password: ENC[AES256_GCM,data:a1b2]\ntoken: op://vault/item/1",
        '{"auth_uri": "https://a.example/oauth2", "key": "arn:aws:kms:1", "keyVaultClient": "client0"}',
        "DATABASE_URL=postgres://me:${PASSWORD}@db/a",
    ],
)
def test_references_placeholders_and_translations_are_none(text):
    assert not holds_login(text)


def test_the_largest_file_of_nothing_but_names_is_judged():
    assert not holds_login("a=" * 500_000)
