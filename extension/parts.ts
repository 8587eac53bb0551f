/** Everything that Pi's start-up does not have to wait for. */
import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { serveOutbox } from "./api/outbox.ts";
import type { Runtime } from "./runtime.ts";
import { ParleySession, tellPerson } from "./session.ts";
import { followSubagents } from "./subagents/lineage.ts";
import { recoverResults, serveRelays } from "./subagents/relay.ts";
import { keepFooter } from "./terminal/footer.ts";

export { TOOL_ROWS } from "../ui/tool-rows.ts";
export { drawMail } from "./terminal/terminal.ts";
export { execute } from "./tool.ts";
export { withoutPadding } from "./tool-arguments.ts";

export function serveRequests(runtime: Runtime): void {
  serveOutbox(runtime);
  serveRelays(runtime);
}

export function reportConfigProblems({ config }: Runtime, ctx: ExtensionContext): void {
  for (const problem of config.problems) tellPerson(ctx, problem, "warning");
}

export async function startSession(runtime: Runtime, ctx: ExtensionContext): Promise<ParleySession> {
  reportConfigProblems(runtime, ctx);
  const session = new ParleySession(runtime.pi, ctx, runtime.config, runtime.names);
  const { conversation, presence } = session;
  runtime.session = session;
  runtime.channels.attach({
    client: conversation.client,
    signal: session.signal,
    advertise(extensions) {
      presence.extensions = extensions;
      session.guard(() => presence.publish());
    },
    warn: (text) => session.notify(text, "warning"),
  });
  session.guard(() => keepFooter(session));
  session.guard(() => recoverResults(session));
  conversation.start();
  // Pi waits for this, so a subagent's tool is there for its first request.
  await followSubagents(session);
  return session;
}
