/** One handler for each frame of a registered connection. */
import { ParleyError } from "../../types.ts";
import type { Frame, FrameType, Resolution, Results } from "../protocol/types.ts";
import { isRefusal } from "./addressing.ts";
import { HOLD, type Hold } from "./hold.ts";
import type { Member } from "./member.ts";
import type { MemberConnection } from "./member-connection.ts";
import type { Scope } from "./scope.ts";

/** The frames that `Connection` does not serve itself. */
export type RequestType = Exclude<FrameType, "health" | "stop" | "register" | "leave">;

/** The caller, and the parts of its scope. Each handler names the ones that it uses. */
export interface Context
  extends Pick<
    Scope,
    | "addressing"
    | "admission"
    | "attention"
    | "channels"
    | "compactions"
    | "dispatcher"
    | "lookups"
    | "membership"
    | "questions"
    | "roster"
    | "touched"
    | "watches"
    | "withdrawal"
  > {
  member: Member;
  connection: MemberConnection;
}

/** Returns the result of a request, or HOLD to be called again. `text` is the frame as it arrived. */
type Handler<T extends RequestType> = (
  context: Context,
  frame: Frame<T>,
  text: string,
) => T extends keyof Results ? Results[T] | Hold : unknown;

/** These skip the queue, because they must get through while it is held or over its rate. */
export const UNQUEUED: ReadonlySet<FrameType> = new Set(["ack", "ping"]);

const HANDLERS: { [T in RequestType]: Handler<T> } = {
  ping: () => null,

  send({ admission, member, connection }, frame, text) {
    if (!member.connections.includes(connection))
      throw new ParleyError("E_NOT_CONNECTED", "This mailbox has been forgotten.");
    return admission.admit({
      sender: member,
      connection,
      frame,
      text,
      respond: (receipt) => connection.send({ type: "verdict", ...receipt }),
    });
  },
  ack: ({ dispatcher, member }, frame) => dispatcher.acknowledge(member, frame),
  lookup: ({ lookups, member }, frame) => lookups.lookUp(member, frame),
  cancel: ({ withdrawal, member }, frame) => withdrawal.cancel(member, frame),
  compacted: ({ compactions, member }, { eventId }) => ({ generation: compactions.compacted(member, eventId) }),

  presence({ membership, roster, member, connection }, { presence, requestId }) {
    if (member.online && !connection.isGuest) membership.update(member, presence);
    // Most updates want no response, and building a row is most of their cost.
    return requestId === undefined ? (null as never) : roster.row(member, member);
  },
  advertise({ membership, roster, member }, { name }) {
    membership.advertise(member, name);
    return roster.row(member, member);
  },
  forget: ({ membership, member, connection }) => membership.forget(member, connection),

  // A list feeds broadcasts and choices of recipient, so it must not miss a session that is reconnecting.
  list: ({ roster, member }) => (roster.isSettled(member) ? roster.list(member) : HOLD),
  overview: ({ roster, member }, { settled }) =>
    !settled || roster.isSettled(member) ? roster.overview(member) : HOLD,
  subscribe: ({ roster, member, connection }, { on }) =>
    on ? roster.subscribe(member, connection) : roster.unsubscribe(connection),
  resolve({ addressing, roster, member }, { targets }) {
    const resolutions: Resolution[] = [];
    for (const target of targets) {
      const found = addressing.resolve(member, target);
      if (found === HOLD) return HOLD;
      if (isRefusal(found)) resolutions.push(found);
      else resolutions.push({ session: roster.row(member, found), online: found.online || found.role === "person" });
    }
    return resolutions;
  },

  wait: ({ questions, member, connection }, frame) => questions.wait(member, connection, frame),
  progress: ({ questions, member, connection }, frame) => connection.isGuest || questions.progress(member, frame),
  owed: ({ questions, member }) => questions.owed(member),
  questions: ({ questions, member }) => questions.list(member),
  watch: ({ watches, member, connection }, frame) => watches.add(member, connection, frame),
  unwatch: ({ watches, connection }, { watchId }) => watches.remove(connection, watchId),
  touched: ({ touched, member }, frame) => touched.touch(member, frame),

  attention: ({ attention, member, connection }, { subscribe }) => attention.request(member, connection, subscribe),
  person_read: ({ attention, member }, { messageId }) => attention.read(member, messageId),
  person_dismiss({ attention, member }, { messageId }) {
    attention.dismiss(member, messageId);
    return null;
  },

  publish: ({ channels, member, connection }, frame) => connection.isGuest || channels.publish(member, frame),
  commit: ({ channels, member, connection }, frame) => channels.commit(member, connection, frame),
};

export function handle(context: Context, frame: Frame<RequestType>, text: string): unknown {
  return (HANDLERS[frame.type] as (context: Context, frame: Frame, text: string) => unknown)(context, frame, text);
}
