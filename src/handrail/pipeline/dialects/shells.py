"""The description of a shell tool, in parts that hold under any name."""

KEEPS = (
    "Run a bash script in the sandbox, with empty stdin. Its folder and exported variables last to the next "
    "call. Other tools' paths still start at the workspace."
)
FORGETS = "Run a bash script in the sandbox. Only files and jobs last between calls, not `cd` or variables."
JOBS = "In the background, or after a minute without a timeout, the command becomes a job: see job_output."
BOUNDARY = (
    "Long output is cut to its ends, and the rest is kept in a file. The workspace and /tmp are writable. If "
    "the result says that the sandbox refused something you need, call again with the narrowest escalate "
    "(paths to read or write, hosts): the user is asked."
)
