import { styleText } from "node:util";
import { textOf } from "../test/support/model.ts";
import type { Pi } from "../test/support/rpc.ts";
import type { Json } from "../test/support/session-file.ts";

type Style = Parameters<typeof styleText>[0];

const NAME_WIDTH = 8;

export function paint(style: Style, text: string): string {
  return process.stdout.hasColors?.() ? styleText(style, text) : text;
}

/** Prints each message of a session as Pi reports it. */
export function printLive(pi: Pi, name: string, colour: Style): void {
  pi.on("event", ({ type, message }) => {
    if (type !== "message_end") return;
    for (const [heading, body] of describe(message)) {
      const bar = paint(colour, "│");
      console.log(`\n${paint(colour, name.padEnd(NAME_WIDTH))}${bar} ${paint("bold", heading)}`);
      for (const line of body.trim().split("\n")) console.log(`${" ".repeat(NAME_WIDTH)}${bar} ${line}`);
    }
  });
}

function describe(message: Json): [heading: string, body: string][] {
  switch (message.role) {
    case "user":
      return [["is told", textOf(message.content)]];
    case "custom":
      return [["receives", textOf(message.content)]];
    case "toolResult":
      return [[`gets from ${message.toolName}`, textOf(message.content)]];
    default:
      return message.content.map((part: Json) =>
        part.type === "toolCall" ? [`calls ${part.name}`, JSON.stringify(part.arguments)] : ["says", part.text],
      );
  }
}
