import type { Presentation } from "../conversation/host.ts";
import type { AgentHistory } from "./history.ts";

/** What an adapter knows of its session at this moment. */
export interface SessionView {
  /** `dialog` is a turn that waits for the person. */
  status: "idle" | "busy" | "dialog";
  history: AgentHistory;
  /** A name that the person chose. A generated title is not one, since a namesake would inherit the session's mail. */
  name?: string;
  model?: string;
  /** The ways in which `post` may be used just now. */
  accepts: readonly Presentation[];
  /** Waiting mail may be added to the results of the parley tool. */
  mailInResults?: boolean;
  /** What keeps mail from waking it, in a sentence for `pi-parley doctor`. */
  problem?: string;
}

/** One session of another coding agent. An adapter supplies this, and `AgentHost` makes it a Host. */
export interface AgentSession {
  readonly agent: string;
  readonly id: string;
  readonly cwd: string;
  /** No terminal shows it, so it must not displace one that has the same session open. */
  readonly isHeadless?: boolean;
  /** Below the agent's own time limit for a tool call. */
  readonly maxWaitMs: number;
  /** Below the size at which the agent cuts a text. */
  readonly maxTextBytes: number;
  /** Must be cheap. `isCalling` is true while a call of the parley tool is under way. */
  view(isCalling: boolean): SessionView;
  /** Hands a text to the agent. Absent when there is no way to. */
  post?(text: string, how: Presentation): Promise<void>;
}
