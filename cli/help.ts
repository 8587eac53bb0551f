import { COMMANDS, type Command, synopsis } from "./commands.ts";
import { OPTIONS } from "./options.ts";
import { table } from "./table.ts";

const EXIT_CODES = `Exit codes:
  0 done (delivered or queued)   3 no such recipient, or refused   6 no answer can be waited for
  1 any other failure            4 delivery is unknown             7 no broker
  2 bad arguments or input       5 timed out                       8 the link cannot be made`;

export function helpText(name: string | undefined): string {
  return (name === undefined ? overview() : about(name)).concat(EXIT_CODES).join("\n\n");
}

function overview(): string[] {
  const rows = Object.entries(COMMANDS).flatMap(([name, { about }]) => (about ? [[synopsis(name), about]] : []));
  const examples = ["send", "ask", "inbox", "reply", "link"].map((name) => COMMANDS[name]?.examples?.[0] ?? "");
  return [
    "Usage: pi-parley <command> [options]",
    "Talk to Pi sessions from a shell, see what is stuck, and link machines.",
    section("Commands", table(rows)),
    'Every command but answer takes --json. "pi-parley <command> --help" lists its other options.',
    section("Examples", examples),
  ];
}

function about(name: string): string[] {
  const { about = "Run by pi-parley link on the other machine", options, examples = [] } = COMMANDS[name] as Command;
  const keys = name === "answer" ? options : [...options, "json" as const];
  const rows = keys.map((key) => {
    const option = OPTIONS[key];
    return [`--${key}${"value" in option ? ` ${option.value}` : ""}`, option.about];
  });
  return [
    `Usage: pi-parley ${synopsis(name)} [options]`,
    `${about}.`,
    ...(rows.length > 0 ? [section("Options", table(rows))] : []),
    section("Examples", examples),
  ];
}

function section(title: string, lines: string[]): string {
  return [`${title}:`, ...lines].join("\n  ");
}
