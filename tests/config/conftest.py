import pytest

from handrail.config.load import load_settings
from support import write_files


@pytest.fixture
def load(base, ws):
    """Save the given files, and load the settings."""

    def save_and_load(user=None, project=None, given=None, **overrides):
        files = {
            "config/handrail/config.toml": user,
            "ws/.handrail/config.toml": project,
            "given.toml": given,
        }
        write_files(base, {name: content for name, content in files.items() if content is not None})
        return load_settings(
            str(ws), None if given is None else str(base / "given.toml"), overrides, variables={}
        )

    return save_and_load
