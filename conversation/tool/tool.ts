import { quoteName } from "../../broker/protocol/names.ts";
import { unlessAborted } from "../../lib/async.ts";
import { canonicalDirectory } from "../../lib/user-path.ts";
import { cancelResult, deliveryResult, type Result } from "../../message-results.ts";
import { type Incoming, ParleyError, refusalOf } from "../../types.ts";
import type { OpenAsk } from "../asks.ts";
import type { Conversation } from "../conversation.ts";
import { advertise, applyProfile, rename } from "../identity.ts";
import type { Intent } from "../intent.ts";
import { recipientOf } from "../text/notices.ts";
import { pendingSummary } from "../text/overview-text.ts";
import { withNewCompaction } from "../text/peer-text.ts";
import { questionState } from "../text/question-state.ts";
import { NO_FOCUS, type ToolArguments } from "./definition.ts";
import { intentOf } from "./intent.ts";
import { list, pending, read, status } from "./queries.ts";
import { wait } from "./wait.ts";

/** These say everything that is pending themselves. */
const OVERVIEWS = new Set(["pending", "status"]);
/** These send nothing, so an abort may simply abandon them. */
const QUERIES = new Set(["list", "list-cwd", "status"]);

export interface CallOptions {
  signal?: AbortSignal;
  /** Is told where each question stands while the call waits. */
  onProgress?(progress: Result): void;
}

export interface ToolResult extends Result {
  mail: Incoming[];
  /** The model said that it is done and has nothing left to read, or it is asking in a loop. */
  endsTurn: boolean;
}

interface SelfProfile {
  name?: string;
  parleyName?: string;
  description?: string;
  descriptionPublished: boolean;
}

/** The `parley` tool of one participant. */
export class ParleyTool {
  /** What the model was last told, so that each fact is said once. */
  private readonly told: { sender?: string; pending?: string; compactions: Set<string> } = { compactions: new Set() };
  /** The questions whose answers are on their way, in calls that run side by side. */
  private readonly answering = new Set<string | undefined>();

  constructor(private readonly conversation: Conversation) {}

  /** `args` have been through `withoutPadding`. Never rejects. */
  async call(args: ToolArguments, options: CallOptions = {}): Promise<ToolResult> {
    const { conversation } = this;
    const { host, inbox, loopGuard } = conversation;
    const request = profileRequest(args);
    const changesSelf = request !== undefined || args.action === "rename" || args.action === "advertise";
    let refused: string[] = [];
    let result: Result;
    try {
      conversation.hostChanged();
      if (request) refused = applyProfile(conversation, request);
      const performing = this.perform(args, options);
      result =
        (await (QUERIES.has(args.action) ? unlessAborted(options.signal, performing) : performing)) ??
        failure("The call was interrupted.");
    } catch (error) {
      result = failure(error);
    }
    const mail = result.mail ?? [];
    if (conversation.isClosed) return { ...result, mail, endsTurn: false };

    const selfProfile = await this.selfProfile(changesSelf, options.signal);
    const lines = [
      result.text,
      ...refused,
      (changesSelf || args.action === "status") && selfText(selfProfile),
      !OVERVIEWS.has(args.action) && this.pendingNews(result),
    ];
    const text = lines.filter(Boolean).join("\n");
    conversation.guard(() => conversation.onChange.emit());
    const hasUnread = inbox.waiting.some(({ message }) => message.urgency !== "quiet");
    const isDone = args.done === true && result.isRoutine === true && refused.length === 0 && !hasUnread;
    const isLooping =
      args.action === "ask" && loopGuard.isSpent && !result.details.answer && !result.details.answeredCount;
    const endsTurn = host.canEndTurn === true && (isDone || isLooping);
    if (endsTurn && isLooping)
      host.notify?.("This session has kept asking with no work in between, so its turn was ended.", "warning");
    return { text, details: { ...result.details, selfProfile }, mail, endsTurn };
  }

  /** Sends, and words the outcome as the result of a tool call. */
  async deliver(intent: Intent, { signal, onProgress }: CallOptions): Promise<Result> {
    const { conversation, told } = this;
    const { presence, client, clock, budget } = conversation;
    const nameWhenSent = client.connected ? presence.name : undefined;
    const answered = intent.kind === "answer" ? intent.replyTo : undefined;
    this.answering.add(answered);
    const report = await conversation.deliver({ ...intent, signal, onAskChange: this.progressReporter(onProgress) });
    this.answering.delete(answered);
    conversation.surfaced(report.outcomes);
    const outcomes = report.outcomes.map((outcome) => withNewCompaction(outcome, told.compactions));
    const result = deliveryResult(
      intent,
      { ...report, outcomes },
      {
        now: clock.now(),
        room: conversation.guard(() => budget.room()) ?? 0,
      },
    );
    const senderIdentity = nameWhenSent ?? presence.name;
    const isNews = told.sender !== senderIdentity && report.outcomes.some(({ delivery }) => delivery !== "failed");
    if (isNews) told.sender = senderIdentity;
    const text = isNews
      ? `${result.text}${result.text.includes("\n") ? "\n" : " "}Sent as ${JSON.stringify(senderIdentity)}.`
      : result.text;
    return this.counted({ ...result, text, details: { ...result.details, senderIdentity } });
  }

  /** Throws a ParleyError for a call that cannot be begun. */
  private async perform(args: ToolArguments, options: CallOptions): Promise<Result> {
    const { conversation } = this;
    const required = (field: "messageId" | "name"): string => {
      const value = args[field];
      if (value !== undefined) return value;
      throw new ParleyError("E_INVALID_REQUEST", `${args.action} needs ${field}. Call again with it.`);
    };

    switch (args.action) {
      case "send":
      case "broadcast":
      case "ask":
      case "reply":
        return this.deliver(await intentOf(conversation, args, options.signal), options);
      case "wait":
        return this.counted(
          await wait(conversation, args, {
            signal: options.signal,
            onAskChange: this.progressReporter(options.onProgress),
          }),
        );
      case "list":
        return this.counted(await list(conversation));
      case "list-cwd":
        return this.counted(await list(conversation, canonicalDirectory(args.cwd ?? ".", conversation.host.cwd)));
      case "pending":
        return this.counted(pending(conversation));
      case "read":
        return this.counted(read(conversation, required("messageId"), args.offset));
      case "status":
        return this.counted(await status(conversation));
      case "cancel":
        return cancelResult(await conversation.cancel(required("messageId")));
      case "rename":
        rename(conversation, required("name"));
        return { text: "Renamed.", details: {} };
      case "advertise":
        await advertise(conversation, required("name"));
        return { text: "Every session can now see and message you, until this connection ends.", details: {} };
      default:
        throw new ParleyError("E_INVALID_REQUEST", "action is missing, or is not one of the tool's actions.");
    }
  }

  /** Charges a result to the context at once, so that calls which run side by side share the room. */
  private counted(result: Result): Result {
    this.conversation.guard(() => this.conversation.budget.spend(result.text));
    return result;
  }

  private progressReporter(onProgress: CallOptions["onProgress"]): (ask: OpenAsk) => void {
    const asks = new Map<string, OpenAsk>();
    return (ask) => {
      asks.set(ask.messageId, ask);
      const lines = [...asks.values()].map(
        (each) => `Waiting for ${quoteName(recipientOf(each))}: ${questionState(each)}.`,
      );
      const senderIdentity = this.conversation.presence.name;
      onProgress?.({ text: lines.join("\n"), details: { ask, asks: [...asks.values()], senderIdentity } });
    };
  }

  /** What is open, if that has changed. The questions that other calls are dealing with are left out. */
  private pendingNews({ details }: Result): string | undefined {
    const { pending: owed, asks } = this.conversation;
    const own = new Set(
      [details, ...((details.outcomes ?? []) as Result["details"][])].map(({ messageId }) => messageId),
    );
    const debts = owed.filter(({ message }) => !this.answering.has(message.id));
    const awaited = asks.open.filter(({ waiting, delivery }) => !waiting && delivery);
    const summary = pendingSummary(
      debts,
      awaited.filter(({ messageId }) => !own.has(messageId)),
    );
    const before = this.told.pending;
    this.told.pending = pendingSummary(debts, awaited);
    return summary === before ? undefined : summary;
  }

  private async selfProfile(hasChanged: boolean, signal: AbortSignal | undefined): Promise<SelfProfile> {
    const { presence, client, history } = this.conversation;
    const published = hasChanged ? (await unlessAborted(signal, presence.confirm())) === true : client.connected;
    const { description } = history.profile;
    return {
      name: presence.ownName,
      description,
      parleyName: published ? presence.name : undefined,
      descriptionPublished: published && description !== undefined,
    };
  }
}

export function failure(error: unknown): Result {
  const refusal = refusalOf(error, "E_INVALID_REQUEST");
  return { text: refusal.reason, details: { error: true, ...refusal } };
}

function profileRequest({ profile, clearFocus }: ToolArguments): ToolArguments["profile"] {
  return clearFocus || profile?.description?.toLowerCase() === NO_FOCUS ? { ...profile, description: null } : profile;
}

function selfText({ name, parleyName, description }: SelfProfile): string {
  const own = name === undefined ? "This session has no name" : `This session is named ${JSON.stringify(name)}`;
  const seen =
    parleyName === undefined
      ? "the broker has not confirmed what others see"
      : `others see ${JSON.stringify(parleyName)}`;
  return `${own}; ${seen}. Focus: ${description === undefined ? "none" : JSON.stringify(description)}.`;
}
