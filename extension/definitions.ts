/** What Pi is told of parley: the tool, and the types of its entries. */
import type { ProfileRequest } from "../conversation/profile.ts";
import type { Attachment } from "../types.ts";

/** The `customType` of incoming mail, and the start of that of every entry of parley's. */
export const MESSAGE_TYPE = "parley_message";
export const ENTRY_PREFIX = "parley_";

const ACTIONS = [
  "list",
  "list-cwd",
  "send",
  "broadcast",
  "ask",
  "reply",
  "pending",
  "read",
  "status",
  "cancel",
  "advertise",
  "rename",
] as const;

export interface ToolArguments {
  action: (typeof ACTIONS)[number];
  to?: string;
  targets?: string[];
  message?: string;
  attachments?: Attachment[];
  replyTo?: string;
  messageId?: string;
  supersedes?: string;
  retryOf?: string;
  cwd?: string;
  blocking?: boolean;
  openProjectPaneIfMissing?: boolean;
  focus?: boolean;
  name?: string;
  profile?: ProfileRequest;
  /** Stands for `profile.description: null`, which Pi's validation would not let through. */
  clearFocus?: boolean;
}

export const TOOL_DESCRIPTION =
  "Message other Pi sessions. list/list-cwd: who is here. send: inform. broadcast: inform all. ask: get an answer. " +
  "reply: answer a message; peers never see your plain text. pending/status: open questions. read: a message in full. " +
  "cancel: withdraw yours. rename: name yourself. advertise: unhide a subagent.";

const text = (description: string): object => ({ type: "string", description });
const flag = (description: string): object => ({ type: "boolean", description });

/** Plain JSON Schema, in the subset that every provider accepts. It is sent with every request, so it is brief. */
export const TOOL_PARAMETERS = {
  type: "object",
  required: ["action"],
  properties: {
    action: { type: "string", enum: ACTIONS, description: "What to do" },
    to: text("Session name or ID"),
    targets: { type: "array", items: { type: "string" }, description: "send: 1-32 sessions, instead of to" },
    message: text("The text"),
    attachments: {
      type: "array",
      description: "Inline text snapshots",
      items: {
        type: "object",
        required: ["type", "name", "content"],
        properties: {
          type: { type: "string", enum: ["file", "snippet", "context"] },
          name: { type: "string" },
          content: { type: "string" },
          language: { type: "string" },
        },
      },
    },
    replyTo: text("ID of the message to answer (reply) or refer to (send, ask)"),
    messageId: text("ID for read or cancel"),
    supersedes: text("ID of your message that this replaces"),
    retryOf: text("ID of your message that this retries"),
    cwd: text("Directory to list or to find the recipient in"),
    blocking: flag("ask: false returns now, and the answer arrives later"),
    openProjectPaneIfMissing: flag("Start Pi in cwd if nobody is there"),
    focus: flag("Focus that new pane (default true)"),
    name: text("For rename or advertise"),
    profile: {
      type: "object",
      description: "Update yourself, with any action",
      properties: {
        name: text("If you have no name"),
        description: text("Your focus in 5-9 words; null clears"),
      },
    },
  },
};
