import { isAccepted } from "../../conversation/intent.ts";
import type { Member } from "./member.ts";

/** Compares what the senders' histories say they were told with what the readers' histories hold. */
export function audit(members: Member[]) {
  const sent = new Map<string, { from: string; to: string; place: number; delivery?: string }>();
  let accepted = 0;
  for (const { name, history } of members) {
    for (const event of history) {
      if (event.type === "sent")
        for (const { messageId, to } of event.messages) sent.set(messageId, { from: name, to, place: sent.size });
      if (event.type !== "outcome") continue;
      for (const verdict of event.verdicts) {
        Object.assign(sent.get(verdict.messageId) as object, {
          delivery: isAccepted(verdict) ? "accepted" : verdict.delivery,
        });
        if (isAccepted(verdict)) accepted++;
      }
    }
  }

  const faults = { lost: 0, repeated: 0, outOfOrder: 0, misdelivered: 0, failedButShown: 0 };
  const seen = new Set<string>();
  for (const { name, shown } of members) {
    const latest = new Map<string, number>();
    for (const id of shown) {
      const message = sent.get(id);
      if (seen.has(id)) faults.repeated++;
      else if (message?.to !== name) faults.misdelivered++;
      else if (message.delivery === "failed") faults.failedButShown++;
      else if (message.place < (latest.get(message.from) ?? 0)) faults.outOfOrder++;
      else latest.set(message.from, message.place);
      seen.add(id);
    }
  }
  for (const [id, { delivery }] of sent) if (delivery === "accepted" && !seen.has(id)) faults.lost++;
  return { accepted, shown: seen.size, faults };
}
