/** The name that `--as` gives a call. */
import { join } from "node:path";
import { nameKey, nameProblem } from "../broker/protocol/names.ts";
import type { Config } from "../config.ts";
import { digest } from "../lib/ids.ts";
import { usageError } from "./exit.ts";
import type { Options } from "./options.ts";

/** A mailbox has no directory, so it never inherits a session's mail, and mail for a project never finds it. */
export const MAILBOX_CWD = "(command line)";

export interface Mailbox {
  id: string;
  name: string;
}

/** Spellings that reach one name share one mailbox. */
export function mailboxOf({ as }: Options): Mailbox | undefined {
  if (as === undefined) return undefined;
  const name = as.trim();
  const problem = nameProblem(name);
  if (problem) throw usageError(`--as: ${problem}`);
  return { id: `mailbox-${digest(nameKey(name), 16)}`, name };
}

export function neededMailbox(options: Options, command: string): Mailbox {
  const mailbox = mailboxOf(options);
  if (!mailbox) throw usageError(`${command} needs --as NAME. A call with no name keeps no mail.`);
  return mailbox;
}

/** It holds the readers' lock. Version 0.1 also kept a file here for each message that it had shown. */
export function mailboxDir({ paths, scope }: Pick<Config, "paths" | "scope">, { id }: Mailbox): string {
  return join(paths.dir, "mailboxes", digest(JSON.stringify([scope, id])));
}
