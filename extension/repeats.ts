/** A steer that was given up as lost, and presented again, can still come out of Pi's queue. It is then made blank. */
import type { ContextEvent } from "@mariozechner/pi-coding-agent";
import { MESSAGE_TYPE, mailIn } from "./entries.ts";

type Message = ContextEvent["messages"][number];

/** Undefined unless this is a batch of mail, and `isKnown` holds for any message in it. */
export function blankIfRepeat(message: Message, isKnown: (messageId: string) => boolean): Message | undefined {
  if (message.role !== "custom" || !idsIn(message).some(isKnown)) return undefined;
  return {
    ...message,
    customType: "parley_repeat",
    content: "[parley: nothing new]",
    display: false,
    details: undefined,
  };
}

/** Pi 0.73.1 can send a request before it has let an extension change the message that it has just added. */
export function withoutRepeats(messages: Message[]): Message[] {
  const seen = new Set<string>();
  return messages.map((message) => {
    const blank = blankIfRepeat(message, (id) => seen.has(id));
    if (!blank) for (const id of idsIn(message)) seen.add(id);
    return blank ?? message;
  });
}

function idsIn(message: Message): string[] {
  const isMail = message.role === "custom" && message.customType === MESSAGE_TYPE;
  return isMail ? mailIn(message.details).map((incoming) => incoming.message.id) : [];
}
