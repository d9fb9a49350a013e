// opencode has plugins and no hooks. This one tells $HANDRAIL_HOOK of each call, as Codex would.
import { spawn } from "node:child_process";

const program = process.env.HANDRAIL_HOOK;

function tell(event) {
  return new Promise((resolve, reject) => {
    const hook = spawn(program, [], { stdio: "pipe" });
    const said = { stdout: [], stderr: [] };
    for (const stream of ["stdout", "stderr"]) hook[stream].on("data", (piece) => said[stream].push(piece));
    hook.on("error", reject);
    hook.stdin.on("error", () => {}); // Its exit code tells of that.
    hook.on("close", (code) => {
      if (code === 0) resolve(Buffer.concat(said.stdout).toString());
      else reject(new Error(Buffer.concat(said.stderr).toString() || "Denied. Handrail's hook failed."));
    });
    hook.stdin.end(JSON.stringify(event));
  }).then((answer) => JSON.parse(answer).hookSpecificOutput ?? {});
}

export const Handrail = async ({ directory }) => {
  const running = new Set();
  let servers = [];
  await tell({ hook_event_name: "SessionStart" });

  // It calls a server's tool SERVER_TOOL.
  const prefix = (server) => `${server.replace(/[^\w-]/g, "_")}_`;
  const serverOf = (tool) => {
    const name = servers.find((server) => tool.startsWith(prefix(server)));
    return name && { server_name: name, tool_name: tool.slice(prefix(name).length) };
  };

  return {
    config: async ({ mcp }) => {
      servers = Object.keys(mcp ?? {}).sort((one, other) => other.length - one.length);
    },
    "tool.execute.before": async ({ tool, callID }, { args }) => {
      const answer = await tell({
        hook_event_name: "PreToolUse",
        cwd: directory,
        tool_use_id: callID,
        tool_name: tool,
        tool_input: args,
        mcp_context: serverOf(tool),
      });
      if (answer.permissionDecision === "deny") throw new Error(answer.permissionDecisionReason);
      running.add(callID);
    },
    "tool.execute.after": async ({ callID }, result) => {
      running.delete(callID);
      const event = { hook_event_name: "PostToolUse", tool_use_id: callID };
      const note = (await tell({ ...event, tool_response: result?.output ?? result?.content })).additionalContext;
      if (note && Array.isArray(result?.content)) result.content.push({ type: "text", text: note });
      else if (note && result) result.output += `\n\n${note}`;
    },
    event: async ({ event: { type, properties } }) => {
      const { callID, state } = properties?.part ?? {};
      if (state?.status === "error" && running.delete(callID)) {
        await tell({ hook_event_name: "PostToolUseFailure", tool_use_id: callID, error: state.error }).catch(() => {});
      } else if (type === "session.idle" && !running.size) {
        await tell({ hook_event_name: "Stop" }).catch(() => {});
      }
    },
  };
};
