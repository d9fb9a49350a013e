"""The suites that pydantic-ai, deepagents and Inspect publish for backends, run from their packages."""

import tempfile

import pytest

from handrail import BlockingToolbox
from support import need, need_backend, need_modules

need_modules("pydantic_ai", "deepagents", "langchain_tests", "inspect_ai")
need("python", "ps")
need_backend()

from inspect_ai.util._sandbox import self_check  # noqa: E402
from inspect_ai.util._sandbox.registry import registry_find_sandboxenv  # noqa: E402
from langchain_tests.integration_tests import sandboxes  # noqa: E402
from pydantic_ai.workspaces import conformance  # noqa: E402

from handrail.adapters.deepagents import HandrailSandbox  # noqa: E402
from handrail.adapters.pydantic_ai import HandrailWorkspace  # noqa: E402

CANNOT_APPLY = {
    "a sandbox has a single user, who cannot add another": (
        "test_exec_as_user test_read_file_as_user test_write_file_as_user"
    ),
    "deepagents' own protocol has `write` replace a file": "test_write_existing_file_fails",
    "deepagents' own protocol has `glob` give files only, and by their absolute paths": (
        "test_glob test_glob_basic_pattern test_glob_hidden_files_explicitly test_glob_with_character_class "
        "test_glob_with_directories test_glob_with_question_mark"
    ),
    "the environment exists before the backend does": "test_concurrent_first_use_shares_one_environment",
}


@pytest.fixture(autouse=True)
def skip_what_cannot_apply(request):
    for reason, cases in CANNOT_APPLY.items():
        if request.node.originalname in cases.split():
            pytest.skip(reason)


class TestPydanticAI(conformance.WorkspaceBackendSuite):
    @pytest.fixture
    def backend(self, box):
        return HandrailWorkspace(box)

    @pytest.fixture
    def destructive_backend(self, box):
        """Each case has a toolbox to itself."""
        return lambda: HandrailWorkspace(box)

    @pytest.fixture
    def destroy_environment(self, box):
        return lambda backend: box.close()

    @pytest.fixture
    def attach_backend(self, box):
        return lambda ref: HandrailWorkspace({str(box.workspace): box}[ref.id])


class TestDeepAgents(sandboxes.SandboxIntegrationTests):
    @pytest.fixture(scope="class")
    @classmethod
    def sandbox(cls):
        """One for all cases, so it cannot use `base`."""
        with (
            tempfile.TemporaryDirectory(prefix="handrail-test-", dir="/var/tmp") as folder,
            tempfile.TemporaryDirectory(dir=folder) as workspace,
        ):
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("XDG_CONFIG_HOME", f"{folder}/config")
                patch.setenv("XDG_STATE_HOME", f"{folder}/state")
                box = BlockingToolbox(workspace, mode="accept_edits", state_dir=f"{folder}/own").__enter__()
            try:
                yield HandrailSandbox(box)
            finally:
                box.close()

    @pytest.fixture
    def sandbox_backend(self, sandbox):
        """pytest warns of the way in which the suite's own is written."""
        return sandbox


class TestInspect:
    @pytest.fixture
    async def sandbox_env(self, scratch):
        provider = registry_find_sandboxenv("handrail")
        environments = await provider.sample_init("conformance", None, {})
        yield environments["default"]
        await provider.sample_cleanup("conformance", None, environments, False)


for name in self_check.__all__:
    setattr(TestInspect, name, staticmethod(getattr(self_check, name)))
