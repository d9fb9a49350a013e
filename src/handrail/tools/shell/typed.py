"""Says what typing into a job amounts to, so that the policy can judge it."""

from shlex import quote

from handrail.core.effects import Effect, Execute, JobInput
from handrail.core.ports.shell import Job
from handrail.policy.shell import analyse


def effects_of_typing(job: Job, text: str) -> tuple[Effect, ...]:
    """The job's command with this input, under the rights that the job has."""
    command, cwd = job.execute.command, job.execute.cwd
    rights: list[Effect] = [job.confinement.widen] if job.confinement.widen else []
    if not job.confinement.read_only:
        rights.append(JobInput(str(job)))
    line = job.unfinished_input + text
    if not analyse(command).opaque:
        return Execute(f"{{ {command}\n}} <<< {quote(line)}", cwd), *rights
    # A shell that reads its input is opaque, and stays so: editing keys and aliases change what a line runs.
    # Judging the line as well lets a deny rule refuse what it can recognise.
    return job.execute, Execute(line.replace("\r\n", "\n").replace("\r", "\n"), cwd), *rights
