/** The tool as a model sees it. */
import type { Attachment } from "../../types.ts";
import type { ProfileRequest } from "../profile.ts";

const ACTIONS = [
  "list",
  "list-cwd",
  "send",
  "broadcast",
  "ask",
  "reply",
  "wait",
  "pending",
  "read",
  "status",
  "cancel",
  "advertise",
  "rename",
] as const;
const URGENCIES = ["normal", "quiet", "interrupt"] as const;

/** A focus of this one word clears it, for a model whose schema allows no null. */
export const NO_FOCUS = "none";

export interface ToolArguments {
  action: (typeof ACTIONS)[number];
  to?: string;
  targets?: string[];
  message?: string;
  attachments?: (Partial<Attachment> & { path?: string })[];
  urgency?: (typeof URGENCIES)[number];
  done?: boolean;
  replyTo?: string;
  messageId?: string;
  offset?: number;
  supersedes?: string;
  retryOf?: string;
  cwd?: string;
  blocking?: boolean;
  /** In seconds. */
  timeout?: number;
  openProjectPaneIfMissing?: boolean;
  focus?: boolean;
  name?: string;
  profile?: ProfileRequest;
  /** Stands for `profile.description: null`, which a host's validation would not let through. */
  clearFocus?: boolean;
}

export const TOOL_DESCRIPTION =
  "Message other agent sessions. list/list-cwd: who is here. send: inform, waking the reader. broadcast: send to all. " +
  "ask: block for an answer. reply: answer; peers never see your plain text. wait: for a session (to) to go idle, or for " +
  "an answer (messageId). pending/status: what is open. read: a message in full. cancel: withdraw yours. rename: name yourself. " +
  "advertise: unhide a subagent.";

const text = (description: string): object => ({ type: "string", description });
const flag = (description: string): object => ({ type: "boolean", description });
const number = (description: string): object => ({ type: "number", description });

/** Plain JSON Schema, in the subset that every provider accepts. It is sent with every request, so it is brief. */
export const TOOL_PARAMETERS = {
  type: "object",
  required: ["action"],
  properties: {
    action: { type: "string", enum: ACTIONS, description: "What to do" },
    to: text("Session name or ID; user is your person"),
    targets: { type: "array", items: { type: "string" }, description: "send, ask: up to 32 sessions" },
    message: text("The text"),
    attachments: {
      type: "array",
      description: "Each a path, or name and content",
      items: {
        type: "object",
        properties: {
          path: { type: "string" },
          type: { type: "string", enum: ["file", "snippet", "context"] },
          name: { type: "string" },
          content: { type: "string" },
          language: { type: "string" },
        },
      },
    },
    urgency: { type: "string", enum: URGENCIES, description: "quiet: no wake. interrupt: stop its work" },
    done: flag("End your turn once sent, if nothing is left to do or say"),
    replyTo: text("ID to answer or refer to"),
    messageId: text("For read, wait, cancel"),
    offset: number("For read"),
    supersedes: text("ID that this replaces"),
    retryOf: text("ID that this retries"),
    cwd: text("Directory to list or send to"),
    blocking: flag("false: return now, hear later"),
    timeout: number("Seconds to wait"),
    openProjectPaneIfMissing: flag("Start Pi in cwd if empty"),
    focus: flag("Focus that pane"),
    name: text("For rename, advertise"),
    profile: {
      type: "object",
      description: "Update yourself",
      properties: {
        name: text("If you have none"),
        description: text(`Your focus in 5-9 words, or ${NO_FOCUS}`),
      },
    },
  },
};
