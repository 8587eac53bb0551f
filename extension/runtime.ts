import type { ExtensionAPI, ExtensionContext } from "@mariozechner/pi-coding-agent";
import { Signal } from "../broker/signal.ts";
import type { Config } from "../config.ts";
import { ParleyError } from "../types.ts";
import type { NamePolicy } from "./options.ts";
import { ParleySession, tellPerson } from "./session.ts";

/** One loading of the extension. Pi makes a new one for each reload and each session. */
export class Runtime {
  /** A session has been made, and is about to connect. */
  readonly onStart = new Signal<ParleySession>();
  /** Present from the start of the Pi session to its shutdown. */
  session: ParleySession | undefined;
  /** Older hosts go on calling the `pi.events` listeners of a runtime that has ended. */
  hasEnded = false;

  constructor(
    readonly pi: ExtensionAPI,
    readonly config: Config,
    readonly names: NamePolicy,
  ) {}

  /** The session, started now if it has not been: some hosts announce it twice, and an embedder may not at all. */
  open(ctx: ExtensionContext): ParleySession {
    if (this.hasEnded) throw new ParleyError("E_NOT_CONNECTED", "This session has ended.");
    if (!this.session) {
      for (const problem of this.config.problems) tellPerson(ctx, problem, "warning");
      this.session = new ParleySession(this.pi, ctx, this.config, this.names);
      this.onStart.emit(this.session);
      this.session.conversation.start();
    }
    return this.session;
  }

  async shutDown(reason: string): Promise<void> {
    const { session } = this;
    this.hasEnded = true;
    this.session = undefined;
    await session?.close(reason);
  }
}
