import { ParleyError, type Receipt, refusalOf } from "../../types.ts";
import type { Frame, Resolution, Results } from "../protocol/types.ts";
import { HOLD, isRefusal } from "./addressing.ts";
import { admit } from "./admission.ts";
import type { Connection } from "./connection.ts";
import type { Member } from "./member.ts";
import type { Scope } from "./scope.ts";
import { cancel, lookUp } from "./withdrawal.ts";

export type SessionRequest = Exclude<Frame, Frame<"health" | "stop" | "register" | "leave" | "ping" | "ack">>;

export interface Session {
  scope: Scope;
  member: Member;
  connection: Connection;
}

/** Carries out one request of a registered session. */
export function serve(session: Session, frame: SessionRequest, text: string): typeof HOLD | undefined {
  const { scope, member, connection } = session;
  switch (frame.type) {
    case "send":
      member.lastActivity = scope.clock.now();
      if (frame.message.replyDeadline !== undefined) member.calls.asked(connection, frame.message.id);
      return admit(scope, member, frame, text, (verdict: Receipt) => connection.send({ type: "verdict", ...verdict }));
    case "wait":
      member.calls.asked(connection, frame.messageId);
      scope.waits.set(member, frame.messageId, frame.blocking);
      scope.waits.restate(member, frame.messageId);
      return undefined;
    case "progress":
    case "watch":
    case "unwatch":
      return undefined;
    case "subscribe":
      scope.roster.subscribe(member, frame.on);
      return undefined;
    case "publish":
      scope.channels.publish(member, frame);
      return undefined;
    case "commit":
      scope.channels.commit(member, frame);
      return undefined;
  }
  const { requestId } = frame;
  try {
    const result = answer(session, frame);
    if (result === HOLD) return HOLD;
    if (requestId !== undefined) connection.send({ type: "response", requestId, result });
  } catch (error) {
    if (requestId !== undefined)
      connection.send({ type: "response", requestId, refusal: refusalOf(error, "E_STORAGE") });
  }
  return undefined;
}

function answer(
  { scope, member }: Session,
  frame: Extract<SessionRequest, { type: keyof Results }>,
): Results[keyof Results] | typeof HOLD {
  switch (frame.type) {
    case "presence":
      scope.membership.update(member, frame.presence);
      return frame.requestId === undefined ? null : scope.roster.row(member, member);
    case "advertise":
      scope.membership.advertise(member, frame.name);
      return scope.roster.row(member, member);
    case "list":
      // A list feeds broadcasts and choices of recipient, so it must not miss a session that is reconnecting.
      return scope.roster.isSettled(member) ? scope.roster.list(member) : HOLD;
    case "overview":
      return !frame.settled || scope.roster.isSettled(member) ? scope.roster.overview(member) : HOLD;
    case "resolve": {
      const resolutions: Resolution[] = [];
      for (const target of frame.targets) {
        const found = scope.addressing.resolve(member, target);
        if (found === HOLD) return HOLD;
        resolutions.push(isRefusal(found) ? found : { session: scope.roster.row(member, found), online: found.online });
      }
      return resolutions;
    }
    case "lookup":
      return lookUp(scope, member, frame);
    case "cancel":
      return cancel(scope, member, frame);
    case "compacted":
      return { generation: scope.contacts.compacted(member, frame.eventId) };
    default:
      throw new ParleyError("E_VERSION_UNSUPPORTED", `This broker does not serve "${frame.type}".`);
  }
}
