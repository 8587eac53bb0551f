import { LIMITS } from "../broker/protocol/limits.ts";
import { sizeRefusal } from "../broker/protocol/message-size.ts";
import type { OutgoingMessage, Target } from "../broker/protocol/types.ts";
import { oneLine } from "../lib/text.ts";
import type { LaunchReport } from "../project-agent.ts";
import type { Attachment, Cancellation, Provenance, Receipt, Refusal, SessionInfo, Urgency } from "../types.ts";
import type { OpenAsk } from "./asks.ts";
import type { WaitEnd } from "./waits.ts";

const THREAD_FIELDS = ["replyTo", "supersedes", "retryOf"] as const;
const MESSAGE_ID = /^[\w.:-]+$/;

/** What somebody wants sent. Every way of sending builds one and calls `Conversation.deliver`. */
export interface Intent {
  kind: OutgoingMessage["kind"];
  /** One recipient, a group, or every visible local session. */
  to: Target | Target[] | "everyone";
  /** With `everyone`: only the sessions in this directory's repository, or if it has none, in the directory. */
  within?: string;
  text: string;
  attachments?: Attachment[];
  replyTo?: string;
  supersedes?: string;
  retryOf?: string;
  provenance?: Provenance;
  urgency?: Urgency;
  /** For an ask: block until every answer has come, for at most this long. */
  waitMs?: number;
  /** Keep waiting when the asked party stops. */
  patient?: boolean;
  /** Start Pi in the target's directory if nobody is there. */
  launch?: { focus: boolean };
  /** Asked once, before anything is launched or sent. What it approves is pinned. May throw a ParleyError. */
  consent?(plan: { recipients: SessionInfo[]; launchIn?: string }): Promise<boolean>;
  /** Stops whatever has not yet happened, and withdraws a question that is being waited on. */
  signal?: AbortSignal;
  onAskChange?(ask: OpenAsk): void;
}

/** `messageId` is absent when the refusal came before there was a message. */
export interface Outcome extends Omit<Receipt, "messageId"> {
  to: string;
  messageId?: string;
}

export interface Report {
  /** One for each recipient. A refusal of the whole intent is a single outcome. */
  outcomes: Outcome[];
  /** Targets of a group that named a session already in it. */
  duplicates: number;
  launch?: LaunchReport;
  /** How the wait ended, when one party was asked. */
  wait?: WaitEnd;
  /** The same for a group, in the order of `outcomes`. A target that was refused has none. */
  waits?: (WaitEnd | undefined)[];
  /** What came of withdrawing an aborted question. For a group it is `unknown` if any withdrawal is. */
  cancellation?: Cancellation;
}

export function isAccepted({ delivery }: Pick<Receipt, "delivery">): boolean {
  return delivery === "delivered" || delivery === "queued";
}

/** A target in words, until the broker has said who it is. */
export function targetLabel(target: Intent["to"]): string {
  if (target === "everyone") return target;
  if (Array.isArray(target)) return oneLine(target.map(targetLabel).join(", "), 200);
  return oneLine(target.to ?? target.id ?? target.cwd ?? (target.supervisor ? "supervisor" : "the thread"), 200);
}

export function intentRefusal(intent: Intent): Refusal | undefined {
  const { to, text, attachments = [] } = intent;
  if (!/\S/.test(text) && attachments.length === 0) return invalid("The message is empty. Give its text in message.");
  if (attachments.length > LIMITS.attachments)
    return invalid(`A message can have at most ${LIMITS.attachments} attachments.`);
  if (
    attachments.some(
      ({ name, language = "" }) => !name || name.length > LIMITS.pathLength || language.length > LIMITS.labelLength,
    )
  ) {
    return invalid("Each attachment needs a short name.");
  }
  for (const field of THREAD_FIELDS) {
    const id = intent[field];
    if (id === undefined) continue;
    if (to === "everyone" || Array.isArray(to))
      return invalid(`${field} belongs to one conversation. Drop it, or send to one session.`);
    if (id.length > LIMITS.addressLength || !MESSAGE_ID.test(id))
      return invalid(`${field} must be an exact message ID.`);
  }
  const targets = to === "everyone" ? [] : Array.isArray(to) ? to : [to];
  if (Array.isArray(to) && (to.length === 0 || to.length > LIMITS.targets)) {
    return {
      code: "E_INVALID_TARGET",
      reason: `A group has 1 to ${LIMITS.targets} targets, and this one has ${to.length}.`,
    };
  }
  if (
    targets.some(
      (target) => (target.to?.length ?? 0) > LIMITS.addressLength || (target.cwd?.length ?? 0) > LIMITS.pathLength,
    )
  ) {
    return { code: "E_INVALID_TARGET", reason: "The target is too long to be a name, an ID or a directory." };
  }
  return sizeRefusal({ text, attachments });
}

function invalid(reason: string): Refusal {
  return { code: "E_INVALID_MESSAGE", reason };
}
