import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import type { Conversation } from "../../conversation/conversation.ts";

/** What the terminal needs of the session that it is in. */
export interface TerminalParts {
  readonly ctx: ExtensionContext;
  readonly conversation: Conversation;
  /** Tells the person. Must not throw. */
  notify(text: string, level: "info" | "warning" | "error"): void;
  /** Shows a dialog once parley's earlier ones have closed. */
  inTurn<T>(showDialog: () => Promise<T>): Promise<T>;
}
