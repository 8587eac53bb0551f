/** Two facts that older releases keep from extensions, read from Pi's own session object. */
import { AgentSession, type ExtensionContext } from "@mariozechner/pi-coding-agent";
import { HOST_PREPARES_WAKES, IDLE_EXCLUDES_COMPACTION } from "./releases.ts";

/** `ctx.isIdle` reads one of these, depending on the release. */
const IDLE_GETTERS = ["isIdle", "isStreaming"];

export class OlderSession {
  private readonly session: AgentSession | undefined;

  constructor(private readonly ctx: Pick<ExtensionContext, "isIdle">) {
    this.session = HOST_PREPARES_WAKES ? undefined : sessionBehind(ctx);
  }

  /** Whether a message sent now would be stored, and could start a run without disturbing anything. */
  get isAtRest(): boolean {
    const { session } = this;
    return this.ctx.isIdle() && (IDLE_EXCLUDES_COMPACTION || !(session?.isCompacting || session?.isRetrying));
  }

  /** Whether a run that a message starts would skip another extension's `before_agent_start`, and so its rules. */
  get wakeSkipsExtensions(): boolean {
    if (HOST_PREPARES_WAKES) return false;
    const runner = this.session?.extensionRunner as { extensions?: { handlers: Map<string, unknown[]> }[] } | undefined;
    const handlers = runner?.extensions?.flatMap((extension) => extension.handlers.get("before_agent_start") ?? []);
    // One of them is parley's own.
    return handlers?.length !== 1;
  }
}

/** Wraps the session class's public getters for the length of one call, to see whose they are. */
function sessionBehind(ctx: Pick<ExtensionContext, "isIdle">): AgentSession | undefined {
  const { prototype } = AgentSession;
  const originals = Object.entries(Object.getOwnPropertyDescriptors(prototype)).filter(([name]) =>
    IDLE_GETTERS.includes(name),
  );
  let session: AgentSession | undefined;
  for (const [name, original] of originals) {
    Object.defineProperty(prototype, name, {
      ...original,
      get(this: AgentSession) {
        session = this;
        return original.get?.call(this);
      },
    });
  }
  try {
    ctx.isIdle();
    return session;
  } finally {
    for (const [name, original] of originals) Object.defineProperty(prototype, name, original);
  }
}
