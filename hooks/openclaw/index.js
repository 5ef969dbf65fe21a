// SEA's plugin for OpenClaw. It passes events to SEA's hook, and puts the answer before the
// message or after a tool's result. Whatever goes wrong, the agent goes on without it.
import { execFile } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";

const SESSION_EVENTS = ["session_start", "session_end", "before_reset", "after_compaction"];
// The session goes on after these, and a stopping gateway has only two seconds for all plugins.
const NO_END = ["compaction", "restart", "shutdown"];
const REPLY_LENGTH = 2000;
const SKILL_FILE = /skill\.md/i;
const TOOLS = ["read", "write", "edit", "pdf", "apply_patch", "exec", "progress_card", "update_plan"];

function real(path) {
  try {
    return realpathSync(path);
  } catch {
    return path;
  }
}

// The skills that ship with OpenClaw lie in its package, which a service may not have on PATH.
function packageFolder() {
  const folder = dirname(real(process.argv[1] ?? "."));
  return [folder, dirname(folder)].find((each) => existsSync(join(each, "openclaw.mjs")));
}

function commandFor({ command, workspaces }, workspace) {
  if (!workspaces) return command ?? ["sea-hook", "openclaw"];
  const own = Object.keys(workspaces).find((each) => workspace && real(each) === real(workspace));
  return own ? workspaces[own] : command;
}

function hasListing(config, agent) {
  const own = config?.agents?.entries?.[agent]?.skillsLimits?.maxSkillsPromptChars;
  return (own ?? config?.skills?.limits?.maxSkillsPromptChars) !== 0;
}

// The end of the agent's last reply that has any text.
function lastReply(messages) {
  const textOf = ({ content }) =>
    (Array.isArray(content) ? content.map((part) => part?.text ?? "").join("\n") : `${content ?? ""}`).trim();
  const last = messages?.findLast((each) => each?.role === "assistant" && textOf(each));
  return last && textOf(last).slice(-REPLY_LENGTH);
}

// All but the file and shell tools are called through `tool_call`.
function called({ toolName, args }) {
  return toolName === "tool_call" ? [`${args?.id}`.split(":").pop(), args?.args ?? args] : [toolName, args];
}

function run([program, ...args], options, payload) {
  return new Promise((resolve, reject) => {
    const child = execFile(program, args, options, (error, stdout) =>
      error ? reject(error) : resolve(stdout),
    );
    child.stdin.on("error", () => {}).end(JSON.stringify(payload));
  });
}

export default {
  id: "sea",
  name: "SEA",
  register(api) {
    const settings = api.pluginConfig ?? {};
    const openclawPackage = packageFolder();
    const workspaces = new Map(); // by agent, since only a message's event names one
    let lastFailure;
    let lastTurn;

    async function ask(event, ctx, fields) {
      if (ctx.workspaceDir) workspaces.set(ctx.agentId, ctx.workspaceDir);
      const cwd = workspaces.get(ctx.agentId);
      const command = commandFor(settings, cwd);
      if (!command) return {};
      const env = {
        ...process.env,
        SEA_OPENCLAW_AGENT: ctx.agentId,
        SEA_OPENCLAW_PACKAGE: openclawPackage,
        SEA_OPENCLAW_WORKSPACE: cwd,
      };
      const timeout = settings.timeoutMs ?? 14_000;
      const payload = { event, session_id: ctx.sessionId, agent: ctx.agentId, cwd, ...fields };
      try {
        const options = { env, timeout, killSignal: "SIGKILL", windowsHide: true };
        return JSON.parse((await run(command, options, payload)).trim() || "{}");
      } catch (error) {
        const failure = error.code ?? error.signal ?? error.name;
        if (failure !== lastFailure) api.logger?.warn(`SEA's hook failed (${failure}): see sea status`);
        lastFailure = failure;
        return {};
      }
    }

    function logSkills({ activated }) {
      if (activated?.length) api.logger?.info(`SEA: ${activated.join(", ")}`);
    }

    api.on("before_prompt_build", async (event, ctx) => {
      const prompt = event.currentUserMessage ?? event.prompt;
      const id = event.currentUserMessageId ?? ctx.runId;
      // A retry builds the prompt again, and is no second message.
      if (!id || lastTurn?.id !== id || lastTurn.prompt !== prompt) {
        const answer = ask("before_prompt_build", ctx, {
          prompt,
          reply: lastReply(event.messages),
          trigger: ctx.trigger,
          provenance: ctx.inputProvenance?.kind,
          listing: hasListing(api.config, ctx.agentId),
        });
        lastTurn = { id, prompt, answer };
      }
      const answer = await lastTurn.answer;
      if (!answer?.context) return undefined;
      logSkills(answer);
      return { prependContext: answer.context };
    });

    // The one way to the model in mid-turn. If it threw, OpenClaw would drop the tool's result.
    api.registerAgentToolResultMiddleware?.(
      async ({ isError, result, ...call }, ctx) => {
        const [toolName, args] = called(call);
        const { path, file_path, pdf, pdfs, command, input, plan } = args ?? {};
        if (!TOOLS.includes(toolName) || !Array.isArray(result?.content)) return undefined;
        if (toolName === "read" && SKILL_FILE.test(`${path} ${file_path}`)) return undefined;
        const answer = await ask("tool_result", ctx ?? {}, {
          tool_name: toolName,
          params: { path, file_path, pdf, pdfs, command, input, plan },
          failed: Boolean(isError || result.details?.exitCode),
          result_length: result.content.reduce((sum, part) => sum + Buffer.byteLength(`${part?.text ?? ""}`), 0),
        });
        if (!answer?.context) return undefined;
        logSkills(answer);
        const content = [...result.content, { type: "text", text: answer.context }];
        return { result: { ...result, content } };
      },
      { runtimes: ["openclaw"] },
    );

    api.on("after_tool_call", async ({ toolName, params, error }, ctx) => {
      const { path, file_path, command } = params ?? {};
      if (error || !SKILL_FILE.test(`${path} ${file_path} ${command}`)) return;
      await ask("after_tool_call", ctx, { tool: toolName, params: { path, file_path, command } });
    });

    for (const name of SESSION_EVENTS) {
      api.on(name, async (event, ctx) => {
        if (name === "session_end" && NO_END.includes(event?.reason)) return;
        await ask(name, { sessionId: event?.sessionId, ...ctx }, {});
      });
    }
  },
};
