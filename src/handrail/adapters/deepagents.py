"""A sandbox backend for deepagents."""

import errno
from base64 import b64encode
from collections.abc import Callable
from typing import TypeVar

from deepagents.backends.protocol import (
    DeleteResult,
    EditResult,
    ExecuteResponse,
    FileDownloadResponse,
    FileUploadResponse,
    GlobResult,
    GrepResult,
    LsResult,
    ReadResult,
    SandboxBackendProtocol,
    WriteResult,
)
from deepagents.backends.sandbox import BaseSandbox

from handrail.adapters.output import decoded, exit_code_of, with_notes
from handrail.blocking import BlockingToolbox
from handrail.core.decision import Layer, Verdict
from handrail.core.result import Status

_R = TypeVar("_R", DeleteResult, EditResult, GlobResult, GrepResult, LsResult, ReadResult)

_CODES = {
    errno.ENOENT: "file_not_found",
    errno.EACCES: "permission_denied",
    errno.EISDIR: "is_directory",
    errno.ENOTDIR: "invalid_path",
}


class HandrailSandbox(SandboxBackendProtocol):
    """Give it to an agent as `backend=`. `timeout` is the seconds for a command that names none."""

    def __init__(self, box: BlockingToolbox, *, timeout: float = 120) -> None:
        if not isinstance(box, BlockingToolbox):
            raise TypeError(f"HandrailSandbox needs a BlockingToolbox, and was given a {type(box).__name__}.")
        self._box, self._timeout = box, timeout

    @property
    def id(self) -> str:
        return f"handrail-{self._box.toolbox.session_id}"

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        """A `timeout` of 0 means none."""
        done = self._box.exec(command, timeout=(self._timeout if timeout is None else timeout) or None)
        output = with_notes(decoded(done.stdout) + decoded(done.stderr), done)
        return ExecuteResponse(output, exit_code_of(done), done.is_cut)

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return [self._upload(path, content) for path, content in files]

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return [self._download(path) for path in paths]

    def write(self, file_path: str, content: str) -> WriteResult:
        try:
            self._box.write_bytes(file_path, content.encode(errors="replace"))
        except OSError as error:
            return WriteResult(error=f"{file_path} was not written. {error.strerror}")
        return WriteResult(path=file_path)

    def read(self, file_path: str, offset: int = 0, limit: int = 2000) -> ReadResult:
        result = self._by_script(lambda run: run.read(file_path, offset, limit), "read", file_path)
        if result.file_data and result.file_data["encoding"] == "base64":
            # The script has encoded it in the sandbox, and masking does not know a secret in that form.
            try:
                result.file_data["content"] = b64encode(self._box.read_bytes(file_path)).decode()
            except OSError as error:
                return ReadResult(error=f"{file_path} was not read. {error.strerror}")
        return result

    def edit(self, file_path: str, old_string: str, new_string: str, replace_all: bool = False) -> EditResult:
        return self._by_script(
            lambda run: run.edit(file_path, old_string, new_string, replace_all), "delete", file_path
        )

    def delete(self, file_path: str) -> DeleteResult:
        return self._by_script(lambda run: run.delete(file_path), "delete", file_path)

    def ls(self, path: str) -> LsResult:
        return self._by_script(lambda run: run.ls(path), "ls", path)

    def glob(self, pattern: str, path: str | None = None) -> GlobResult:
        folder = path or str(self._box.toolbox.workspace)
        return self._by_script(lambda run: run.glob(pattern, folder), "ls", folder)

    def grep(
        self,
        pattern: str,
        path: str | None = None,
        glob: str | None = None,
        *,
        max_count: int | None = None,
        ignore_case: bool = False,
    ) -> GrepResult:
        return self._by_script(
            lambda run: run.grep(pattern, path, glob, max_count=max_count, ignore_case=ignore_case),
            "ls",
            path or ".",
        )

    def _by_script(self, operation: Callable[[BaseSandbox], _R], like: str, path: str) -> _R:
        """Runs one of deepagents' own scripts. `like` is a tool that needs the same right to the path."""
        scripts: _Scripts = _Scripts(self, self._box, self._timeout)
        result = operation(scripts)
        if scripts.obstacle:
            return type(result)(error=scripts.obstacle)
        if result.error:
            result.error = "\n".join([result.error, *(scripts.notes or self._objections(like, path))])
        return result

    def _objections(self, tool: str, path: str) -> list[str]:
        """A script that meets the sandbox's wall says only "not found" or "permission denied"."""
        decision = self._box.check(tool, {"path": path})
        # A call that cannot be planned, as for a missing file, is denied by the ceiling.
        findings = (each for each in decision.deciding if each.layer not in (Layer.CEILING, Layer.MODE))
        sentences = (sentence for each in findings for sentence in (each.reason, each.remedy) if sentence)
        return [] if decision.verdict is Verdict.ALLOW else list(dict.fromkeys(sentences))

    def _upload(self, path: str, content: bytes) -> FileUploadResponse:
        if not path.startswith("/"):
            return FileUploadResponse(path, "invalid_path")
        try:
            self._box.write_bytes(path, content)
        except OSError as error:
            return FileUploadResponse(path, _code_of(error))
        return FileUploadResponse(path)

    def _download(self, path: str) -> FileDownloadResponse:
        if not path.startswith("/"):
            return FileDownloadResponse(path, error="invalid_path")
        try:
            return FileDownloadResponse(path, self._box.read_bytes(path))
        except OSError as error:
            return FileDownloadResponse(path, error=_code_of(error))


class _Scripts(BaseSandbox):
    """For one operation. deepagents parses what its scripts print, so Handrail's words are kept apart.

    Otherwise a denied `ls` would be an empty folder, and a notice would make an edit that was made an error.
    """

    def __init__(self, sandbox: HandrailSandbox, box: BlockingToolbox, timeout: float) -> None:
        self._sandbox, self._box, self._timeout = sandbox, box, timeout
        self.obstacle = ""
        self.notes: list[str] = []

    @property
    def id(self) -> str:
        return self._sandbox.id

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        done = self._box.exec(command, timeout=timeout or self._timeout or None)
        if done.status is not Status.OK or done.refused_paths:
            self.obstacle = self.obstacle or done.text
        elif done.text:
            self.notes.append(done.text)
        return ExecuteResponse(decoded(done.stdout) + decoded(done.stderr), exit_code_of(done), done.is_cut)

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return self._sandbox.upload_files(files)

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return self._sandbox.download_files(paths)


def _code_of(error: OSError) -> str:
    return _CODES.get(error.errno or errno.EIO, str(error.strerror))
