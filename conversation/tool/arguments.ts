import { nameKey } from "../../broker/protocol/names.ts";
import { isObject, type JsonObject } from "../../lib/json.ts";

/** Their text is the user's, and is passed on exactly. */
const VERBATIM = new Set(["message", "content"]);
const STRUCTURED = ["targets", "attachments", "profile"];

/**
 * Many models fill every optional field with "", [], {} or null, and hosts turn those into other
 * things again. This runs before the host's validation, and makes them absent.
 */
export function withoutPadding(raw: unknown): unknown {
  if (!isObject(raw)) return raw;
  const written: JsonObject = { ...raw };
  for (const key of STRUCTURED) written[key] = parsedIfJson(written[key]);
  if (typeof written.targets === "string") written.targets = [written.targets];
  const clearsFocus = isObject(written.profile) && written.profile.description === null;
  if (clearsFocus) written.profile = { ...(written.profile as JsonObject), description: "cleared" };

  let padded = false;
  const args = (stripped(written, () => {
    padded = true;
  }) ?? {}) as JsonObject;
  const drop = (key: string): void => {
    padded = true;
    delete args[key];
  };
  if (typeof args.action === "string") args.action = args.action.toLowerCase();
  if (typeof args.urgency === "string") args.urgency = args.urgency.toLowerCase();
  if (args.blocking === false && args.action !== "ask" && args.action !== "wait") drop("blocking");
  for (const key of ["done", "timeout", "offset"]) if (args[key] === false || args[key] === 0) drop(key);
  if (args.openProjectPaneIfMissing === false) drop("openProjectPaneIfMissing");
  if (args.focus === false && !args.openProjectPaneIfMissing) drop("focus");
  const { to, targets, attachments } = args;
  if (
    typeof to === "string" &&
    Array.isArray(targets) &&
    targets.every((target) => nameKey(String(target)) === nameKey(to))
  )
    drop("targets");
  if (Array.isArray(attachments)) {
    // An attachment with nothing but its type is a filled-in template.
    const real = attachments.filter((item) => !isObject(item) || "name" in item || "content" in item || "path" in item);
    args.attachments = real.map((item) => (isEmptyFile(item, written.attachments) ? { content: "", ...item } : item));
    if (real.length === 0) drop("attachments");
  }

  if (clearsFocus) {
    const { description: _, ...rest } = args.profile as JsonObject;
    args.profile = rest;
    if (Object.keys(rest).length === 0) delete args.profile;
    if (!padded) args.clearFocus = true;
  }
  return args;
}

/** Whether an attachment was written with a name, no path and an empty `content`, which stripping has removed. */
function isEmptyFile(item: unknown, written: unknown): item is JsonObject {
  if (!isObject(item) || "path" in item || !Array.isArray(written)) return false;
  return written.some((raw) => isObject(raw) && raw.content === "" && String(raw.name).trim() === item.name);
}

/** `value` without its blank parts, or undefined when nothing is left. */
export function stripped(value: unknown, onBlank: () => void, key = ""): unknown {
  let kept = value;
  if (typeof value === "string") kept = (VERBATIM.has(key) ? value : value.trim()) || null;
  else if (typeof value === "object" && value !== null) {
    const entries = Object.entries(value)
      .map(([name, item]) => [name, stripped(item, onBlank, name)])
      .filter(([, item]) => item !== undefined);
    kept =
      entries.length === 0
        ? null
        : Array.isArray(value)
          ? entries.map(([, item]) => item)
          : Object.fromEntries(entries);
  }
  if (kept === null) onBlank();
  return kept ?? undefined;
}

/** Some models write a list or an object as a string of JSON. */
export function parsedIfJson(value: unknown): unknown {
  try {
    return typeof value === "string" && /^\s*[[{]/.test(value) ? JSON.parse(value) : value;
  } catch {
    return value;
  }
}
